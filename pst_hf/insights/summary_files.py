"""Naming a summary's files without replacing anything else, and writing its tables."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from pst_hf.data.files.frames import as_dataset
from pst_hf.data.files.own_tables import guard
from pst_hf.data.writers import InputColumns, check_output
from pst_hf.errors import PSTError
from pst_hf.insights.clauses import quote_of
from pst_hf.insights.ranking import TopicTable
from pst_hf.insights.reviews import Corpus
from pst_hf.insights.settings import Settings
from pst_hf.utils.files import replacing

FORMAT_VERSION = 1
THEMES_SUFFIX = ".themes.txt"
MENTION_COLUMNS = ("term", "start", "end", "topic", "theme", "polarity", "quote")

# By which we know a file that the user did not name as ours.
_SIGNATURES = {
    ".csv": [b"topic,reviews,share,"],
    ".html": [b"<title>What the reviews talk about", b'content="pst-hf summarize"'],
    ".json": [b'"format_version": 1,\n  "themes": ['],
}


class Outputs(NamedTuple):
    table: Path
    page: Path
    findings: Path | None
    themes: Path | None


def outputs_for(output: Path, settings: Settings, inputs: Sequence[Path]) -> Outputs:
    """Name the files, given the table or the page, and refuse to replace an input or a file that is no summary."""
    if output.suffix.lower() not in (".csv", ".html"):
        raise PSTError(f"end the output's name with .html or .csv, not as in {output}. Both files are written.")
    table, page, findings = (
        output if output.suffix.lower() == end else output.with_suffix(end) for end in _SIGNATURES
    )
    has_findings = bool(settings.themes or settings.date)
    for path in filter(Path.exists, [table, page, *[findings] * has_findings]):
        if any(source.exists() and path.samefile(source) for source in (*inputs, *settings.input_files)):
            raise PSTError(f"the output would replace the input {path}. Choose another --output.")
        with path.open("rb") as file:
            head = file.read(1000)
        if path != output and not any(signature in head for signature in _SIGNATURES[path.suffix]):
            raise PSTError(f"the output would replace {path}, which is no summary. Choose another --output.")
    output.parent.mkdir(parents=True, exist_ok=True)
    themes = output.with_suffix(THEMES_SUFFIX) if settings.themes else None
    return Outputs(table, page, findings if has_findings else None, themes)


def check_mentions_file(path: Path, others: Iterable[Path | str]) -> None:
    """Refuse a file of mentions that cannot be written, or that is also an input or another output."""
    for other in others:
        if path.resolve() == Path(other).resolve():
            raise PSTError(f"the mentions would replace {other}. Choose another name for them.")
        check_output(path, other)


def print_table(table: TopicTable, file: IO[str]) -> None:
    share = table.header.index("topic") + 2

    def cell(place: int, value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.4g}" if place == share else f"{value:.2f}"
        return guard("" if value is None else str(value))

    writer = csv.writer(file)
    writer.writerow(map(guard, table.header))
    writer.writerows([cell(*each) for each in enumerate(row)] for row in table.rows())


def write_table(table: TopicTable, path: Path) -> None:
    # Without a byte order mark, Excel does not read UTF-8.
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        print_table(table, file)


def mention_rows(corpus: Corpus) -> tuple[list[str], Iterator[list[Any]]]:
    """Give a header, and a row for each mention in the order of the text."""
    columns = InputColumns()
    for review in corpus.reviews:
        columns.add(review.fields)
    names = columns.output_names(["row", *MENTION_COLUMNS])

    def rows() -> Iterator[list[Any]]:
        for each in sorted(corpus.mentions, key=lambda each: (each.review, each.start)):
            review = corpus.reviews[each.review]
            term = review.text[each.start : each.end] if each.key else ""
            quote = quote_of(review.text, each.start, each.end).text
            own = [term, each.start, each.end, each.topic, each.theme, each.polarity, quote]
            yield [review.row, *map(review.fields.get, names), *own]

    return ["row", *names.values(), *MENTION_COLUMNS], rows()


def write_mentions(corpus: Corpus, path: Path) -> None:
    header, rows = mention_rows(corpus)
    with replacing(path) as partial:
        _MENTION_WRITERS[path.suffix.lower()](header, rows, partial)


def _write_csv(header: list[str], rows: Iterable[list[Any]], path: Path) -> None:
    def cell(value: Any) -> str:
        return guard("" if value is None else _json(value) if isinstance(value, list | dict) else str(value))

    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file).writerows(map(cell, row) for part in ([header], rows) for row in part)


def _write_json_lines(header: list[str], rows: Iterable[list[Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for row in rows:
            # JSON has no NaN.
            file.write(_json({name: v if v == v else None for name, v in zip(header, row, strict=True)}) + "\n")


def _write_parquet(header: list[str], rows: Iterable[list[Any]], path: Path) -> None:
    import pandas as pd
    import pyarrow.parquet as pq

    pq.write_table(as_dataset(pd.DataFrame(rows, columns=header, dtype=object), "the mentions").data.table, path)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


_MENTION_WRITERS = {".csv": _write_csv, ".jsonl": _write_json_lines, ".parquet": _write_parquet}
