"""From extracted terms to a summary: topics, themes, findings and their page."""

import html
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from pst_hf.data.files.frames import is_path
from pst_hf.data.files.options import ReadOptions
from pst_hf.data.files.table import counted
from pst_hf.insights.findings import FIELDS, find, worth_listing
from pst_hf.insights.groups import read_groups, split_terms
from pst_hf.insights.page.build import Page
from pst_hf.insights.ranking import TopicTable
from pst_hf.insights.reviews import Corpus, read_reviews
from pst_hf.insights.settings import Settings
from pst_hf.insights.sorting import sort_by_meaning, sort_by_spelling
from pst_hf.insights.sources import separate_inputs
from pst_hf.insights.statistics.drivers import estimate_drivers
from pst_hf.insights.statistics.tally import NEGATIVE, POSITIVE, tally_of
from pst_hf.insights.summary_files import (
    FORMAT_VERSION,
    check_mentions_file,
    mention_rows,
    outputs_for,
    print_table,
    write_mentions,
    write_table,
)
from pst_hf.insights.theme_files import given_themes, write_themes
from pst_hf.insights.topics import usual_spelling
from pst_hf.utils.files import write_json, write_text

if TYPE_CHECKING:
    from pandas import DataFrame

PathLike = str | os.PathLike[str]


class Summary:
    """What `summarize` found. In a notebook it shows itself as its page."""

    def __init__(self, corpus: Corpus, themes: list[str] | None, settings: Settings, inputs: Sequence[Path]) -> None:
        self._corpus, self._settings, self._inputs = corpus, settings, inputs
        self._tally = tally_of(corpus, themes, settings.top, settings.period)
        self._drivers = estimate_drivers(self._tally)
        self._findings = find(self._tally, self._drivers, corpus.by)
        self._table = TopicTable(corpus, has_themes=themes is not None)

    @cached_property
    def table(self) -> "DataFrame":
        """A row for each topic among all reviews, and then among those of each group: what `NAME.csv` holds."""
        return _frame(self._table.header, self._table.rows())

    @cached_property
    def findings(self) -> "DataFrame":
        """A row for each finding, the worst news first: `kind`, `theme`, `polarity`, `group`, `direction`, `text`."""
        return _frame(FIELDS, (list(finding.to_dict().values()) for finding in self._findings))

    @cached_property
    def mentions(self) -> "DataFrame":
        """A row for each mention, with its review's fields, its topic and its theme."""
        return _frame(*mention_rows(self._corpus))

    def save(self, path: PathLike, *, mentions: PathLike | None = None) -> list[Path]:
        """Write `NAME.html` and `NAME.csv`, given either, and with themes or dates their files too. Returns all."""
        outputs = outputs_for(Path(path).expanduser(), self._settings, self._inputs)
        written = [outputs.page, outputs.table]
        if mentions:
            others = [*self._inputs, *self._settings.input_files, *filter(None, outputs)]
            check_mentions_file(Path(mentions), others)
            write_mentions(self._corpus, Path(mentions))
        write_table(self._table, outputs.table)
        write_text(outputs.page, self._page().html())
        if outputs.findings:
            write_json(outputs.findings, self._as_json())
            written.append(outputs.findings)
        inputs = [*self._inputs, *self._settings.input_files]
        if outputs.themes and write_themes(outputs.themes, self._corpus, self._tally.themes, inputs):
            written.append(outputs.themes)
        return written + ([Path(mentions)] if mentions else [])

    def print_table(self, file: IO[str], *, mentions: Path | None = None) -> None:
        """Write the table as CSV to an open file, as the command does without `--output`."""
        if mentions:
            write_mentions(self._corpus, mentions)
        print_table(self._table, file)

    def __repr__(self) -> str:
        found = [counted(len({each.topic for each in self._corpus.mentions if each.key}), "topic")]
        found += [counted(len(self._tally.real_themes), "theme")] * bool(self._settings.themes)
        found += [counted(len(self._findings), "finding")]
        lines = [f"{counted(len(self._corpus.reviews), 'review')}: {', '.join(found)}."]
        return "\n".join([*lines, *(f"- {finding.text}" for finding in worth_listing(self._findings)[:5])])

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles and the notebook's keep apart.
        page = html.escape(self._page().html(is_embedded=True))
        return (
            f'<iframe title="Summary" sandbox srcdoc="{page}" style="width: 100%; height: 48rem; border: 0"></iframe>'
        )

    def _page(self) -> Page:
        return Page(self._corpus, self._tally, self._drivers, self._findings, self._settings)

    def _as_json(self) -> dict[str, Any]:
        tally, spellings = self._tally, self._corpus.spellings()
        terms: dict[str, Counter[str]] = defaultdict(Counter)
        for mention in self._corpus.mentions:
            if mention.key:
                terms[mention.theme][mention.key] += 1
        themes = [
            {"name": name, "reviews": int(tally.hits[None][:, place].sum())}
            | {
                kind: int(tally.hits[kind][:, place].sum()) if kind in tally.hits else None
                for kind in (POSITIVE, NEGATIVE)
            }
            | {"terms": [usual_spelling(spellings[key]) for key, _ in terms[name].most_common()]}
            for place, name in enumerate(tally.themes)
        ]
        findings = [finding.to_dict() for finding in self._findings]
        return {"format_version": FORMAT_VERSION, "themes": themes, "findings": findings}


def summarize(
    data: Any,
    *,
    by: str | Sequence[str] = (),
    rating: str | None = None,
    date: str | None = None,
    period: str | None = None,
    date_order: str | None = None,
    id: str | None = None,
    where: Mapping[str, Any] | None = None,
    themes: PathLike | Sequence[str] | None = None,
    embedding_model: PathLike | None = None,
    sentiment_model: PathLike | None = None,
    groups: PathLike | None = None,
    exclude: str | Sequence[str] = (),
    min_score: float = 0,
    top: int = 20,
    title: str | None = None,
    text_column: str | None = None,
    encoding: str | None = None,
    skip_invalid: bool = False,
    use_cpu: bool = False,
    num_threads: int | None = None,
) -> Summary:
    """Find what reviews complain about and praise, where, since when, and how that shows in their ratings.

    Args:
        data: The DataFrame that `Extractor.extract` returns; records with `text` and `terms`, as a list, a DataFrame
            or a `datasets.Dataset`; the path of a file that `pst-hf extract` wrote; or a list of several of these.
        by, rating, date, id: The columns of the reviews' groups, ratings, dates and identifiers.
        where: For each column, the value or the list of values whose reviews to keep.
        themes: `"auto"`, a list of your own names, or the path of a file of themes.

    The other arguments are the flags of `pst-hf summarize`.
    """
    settings = Settings(
        by=[str(name) for name in _several(by)],
        rating=rating,
        date=date,
        period=period,
        date_order=date_order,
        id=id,
        where={str(column): _several(values) or [None] for column, values in (where or {}).items()},
        themes=[os.fspath(name) for name in _several(themes)],
        embedding_model=os.fspath(embedding_model) if embedding_model else None,
        sentiment_model=os.fspath(sentiment_model) if sentiment_model else None,
        groups=Path(groups) if groups else None,
        exclude=_several(exclude),
        min_score=min_score,
        top=top,
        title=title,
        use_cpu=use_cpu,
        num_threads=num_threads,
    )
    options = ReadOptions(text_column=text_column, encoding=encoding, skip_invalid=skip_invalid)
    return build_summary(separate_inputs(data), options, settings)


def build_summary(
    inputs: Sequence[Any], options: ReadOptions, settings: Settings, origins: Sequence[Path] = ()
) -> Summary:
    """Summarize the inputs. If they were just extracted from the files `origins`, the options describe those."""
    groups = read_groups(settings.groups, options.encoding) if settings.groups else {}
    given = given_themes(settings, options.encoding)
    exclude = [term for each in settings.exclude for term in split_terms(each)]
    own_options = ReadOptions(skip_invalid=options.skip_invalid) if origins else options
    corpus, themes = read_reviews(inputs, own_options, settings), None
    corpus.sources = list(map(str, origins)) or corpus.sources
    if settings.themes:
        themes = sort_by_meaning(corpus, groups, exclude, given, settings)
    else:
        sort_by_spelling(corpus, groups, exclude)
    return Summary(corpus, themes, settings, [Path(each) for each in (*inputs, *origins) if is_path(each)])


def _several(value: Any) -> list[Any]:
    """Take one value for a list of one."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _frame(header: Sequence[str], rows: Iterable[list[Any]]) -> "DataFrame":
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(header))
