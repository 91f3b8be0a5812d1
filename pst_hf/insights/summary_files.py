"""Writing a summary as a table and as a page."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from pst_hf.data.columns import name_key
from pst_hf.data.formulas import guard
from pst_hf.data.writers import INPUT_PREFIX
from pst_hf.errors import PSTError
from pst_hf.files import replacing, write_text
from pst_hf.insights.groups import TERM_SEPARATOR
from pst_hf.insights.mentions import ALL_SEGMENTS, QUOTES
from pst_hf.insights.summary import Summary
from pst_hf.publish.pages import Highlight, render

SEGMENTS_SHOWN = 8

# By which we know the other file of the pair as ours.
_SIGNATURES = {".csv": b"topic,reviews,share,", ".html": b"<title>What the reviews talk about"}


def output_pair(output: Path, inputs: list[Path]) -> tuple[Path, Path]:
    """Name the table and the page, given either, and refuse to replace an input or a file that is no summary."""
    if output.suffix.lower() not in _SIGNATURES:
        raise PSTError(f"end the output's name with .html or .csv, not as in {output}. Both files are written.")
    table, page = (output if output.suffix.lower() == end else output.with_suffix(end) for end in _SIGNATURES)
    for path in filter(Path.exists, (table, page)):
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise PSTError(f"the output would replace the input {path}. Choose another --output.")
        with path.open("rb") as file:
            if path != output and _SIGNATURES[path.suffix] not in file.read(1000):
                raise PSTError(f"the output would replace {path}, which is no summary. Choose another --output.")
    output.parent.mkdir(parents=True, exist_ok=True)
    return table, page


def print_table(summary: Summary, file: IO[str]) -> None:
    csv.writer(file).writerows(map(guard, row) for row in _rows(summary))


def write_table(summary: Summary, path: Path) -> None:
    # Without a byte order mark, Excel does not read UTF-8.
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        print_table(summary, file)


def write_page(summary: Summary, path: Path, *, source: str, top: int) -> None:
    segments = list(summary.segments.items())[:SEGMENTS_SHOWN]
    page = render(
        "summary.html",
        summary=summary,
        source=source,
        topics=summary.overall.topics[:top],
        segments=[(" / ".join(name), each, {topic.name: topic for topic in each.topics}) for name, each in segments],
        highlight=Highlight,
    )
    write_text(path, page)


def _rows(summary: Summary) -> Iterator[list[str]]:
    header = ["topic", "reviews", "share", *([f"mean_{summary.rating}", "rated"] if summary.rating else [])]
    header += ["terms", *(f"quote_{number + 1}" for number in range(QUOTES))]
    taken = set(map(name_key, header))
    yield [INPUT_PREFIX + column if name_key(column) in taken else column for column in summary.by] + header
    for segment, ranking in [((ALL_SEGMENTS,) * len(summary.by), summary.overall), *summary.segments.items()]:
        for topic in ranking.topics:
            row = [*segment, topic.name, str(topic.reviews), f"{topic.share:.4g}"]
            if summary.rating:
                row += ["" if topic.rating is None else f"{topic.rating:.2f}", str(topic.rated)]
            # So that the cell reads back as the same terms when it serves as a groups file.
            row.append("; ".join(" ".join(TERM_SEPARATOR.sub(" ", term).split()) for term in topic.terms))
            yield row + [quote.text for quote in topic.quotes] + [""] * (QUOTES - len(topic.quotes))
