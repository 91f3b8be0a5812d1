"""From reviews to a summary: `analyze` for raw reviews, and `summarize` for those that have their terms."""

import html
import os
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import pandas as pd

from pst_hf.data.files.table import counted
from pst_hf.data.reviews import read_reviews
from pst_hf.data.writers import print_csv
from pst_hf.errors import PSTError
from pst_hf.insights.analysis import Analysis
from pst_hf.insights.cache import Cache
from pst_hf.insights.files import PAGE, Outputs, check_writable
from pst_hf.insights.findings import FIELDS, Findings, percent
from pst_hf.insights.given import given_themes, read_groups, split_terms
from pst_hf.insights.page.build import Page
from pst_hf.insights.phrases import set_gists
from pst_hf.insights.previous import Previous, memory_of
from pst_hf.insights.problems import find_points
from pst_hf.insights.remarks import KINDS, corpus_of
from pst_hf.insights.settings import AUTO, ModelChoice, Settings
from pst_hf.insights.statistics.periods import timeline_of
from pst_hf.insights.tables import Table, count_table, mention_table, point_table, rounded, theme_table, topic_table
from pst_hf.insights.themes import Themer
from pst_hf.insights.topics import by_meaning, gather

PathLike = str | os.PathLike[str]
LINES_PRINTED = 5


class Summary:
    """What `analyze` or `summarize` found. In a notebook it shows itself as its page."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._findings = analysis, Findings(analysis)

    @cached_property
    def problems(self) -> pd.DataFrame:
        """A row for each problem, the most mentioned first. `rank` is the order in which to fix them."""
        return _frame(point_table(self._analysis, self._analysis.entries_of("problem")))

    @cached_property
    def requests(self) -> pd.DataFrame:
        """A row for each thing that reviews ask for, the most mentioned first."""
        return _frame(point_table(self._analysis, self._analysis.entries_of("request")))

    @cached_property
    def strengths(self) -> pd.DataFrame:
        """A row for each thing that reviews praise, the most mentioned first."""
        return _frame(point_table(self._analysis, self._analysis.entries_of("strength")))

    @cached_property
    def themes(self) -> pd.DataFrame:
        """A row for each theme, with the reviews that mention it, praise it and complain about it."""
        return _frame(theme_table(self._analysis))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each topic among all reviews, and then among those of each group: what `NAME.csv` holds."""
        return _frame(topic_table(self._analysis))

    @cached_property
    def counts(self) -> pd.DataFrame:
        """A row for each problem or theme, period and group: what `NAME.counts.csv` holds."""
        return _frame(count_table(self._analysis))

    @cached_property
    def findings(self) -> pd.DataFrame:
        """A row for each finding, the worst news first: `kind`, `theme`, `polarity`, `group`, `direction`, `text`."""
        return pd.DataFrame([finding.to_dict() for finding in self._findings.news], columns=list(FIELDS))

    @cached_property
    def mentions(self) -> pd.DataFrame:
        """A row for each mention, with its review's fields, its topic, its theme and its problem."""
        return _frame(mention_table(self._analysis))

    def save(self, path: PathLike, *, mentions: PathLike | None = None) -> list[Path]:
        """Write the page and the files beside it, given `NAME.html` or `NAME.csv`. Returns all their paths."""
        outputs = self._outputs(Path(path).expanduser(), Path(mentions).expanduser() if mentions else None)
        page = Page(self._analysis, self._findings).html(stem=outputs.paths[PAGE].stem)
        return outputs.write(self._analysis, page, self._stored())

    def print_table(self, file: IO[str], *, mentions: Path | None = None) -> None:
        """Write the table of topics as CSV to an open file, as the command does without `--output`."""
        self._outputs(None, mentions).write(self._analysis)
        print_csv(*rounded(topic_table(self._analysis)), file)

    def __repr__(self) -> str:
        analysis, corpus, news = self._analysis, self._analysis.corpus, self._findings.news
        found = [counted(len({each.topic for each in corpus.mentions if each.key}), "topic")]
        if corpus.themes is not None:
            found += [counted(len(corpus.themes), "theme"), counted(len(analysis.entries_of("problem")), "problem")]
        lines = [f"{counted(len(corpus.texts), 'review')}: {', '.join(found)}, {counted(len(news), 'finding')}."]
        lines += corpus.notes[len(corpus.data.notes) :]
        for entry in analysis.to_fix[:LINES_PRINTED]:
            facts = [counted(entry.reviews, "review"), *filter(None, [entry.status])]
            facts += [f"{percent(entry.lately.rate)} lately"] * bool(entry.lately_stretch)
            lines.append(f"{entry.rank}. “{entry.point.name}” ({', '.join(facts)})")
        return "\n".join([*lines, *(f"- {finding.text}" for finding in news[:LINES_PRINTED])])

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles and the notebook's keep apart.
        page = html.escape(Page(self._analysis, self._findings).html(stem=None))
        style = "width: 100%; height: 48rem; border: 0"
        return f'<iframe title="Summary" sandbox="allow-scripts" srcdoc="{page}" style="{style}"></iframe>'

    def _outputs(self, path: Path | None, mentions: Path | None) -> Outputs:
        return Outputs(path, mentions, self._analysis.settings, self._analysis.corpus.data.paths)

    def _stored(self) -> dict[str, Any]:
        analysis, corpus = self._analysis, self._analysis.corpus
        header, rows = theme_table(analysis)
        themes = [dict(zip(header, row, strict=True)) | {"examples": corpus.examples.get(row[0], [])} for row in rows]
        findings = [each.to_dict() for each in self._findings.news]
        points = {f"{kind}s": list(map(analysis.describe, analysis.entries_of(kind))) for kind in KINDS.values()}
        stored = {
            "themes": themes,
            "findings": findings,
            "reviews": len(corpus.texts),
            **points,
            "notes": corpus.notes,
        }
        return stored | {"memory": memory_of(corpus, {entry.point: entry.lately for entry in analysis.entries})}


def analyze(
    data: Any,
    *,
    model: PathLike | None = None,
    adapt: bool = False,
    time_budget: float | None = None,
    output_dir: PathLike | None = None,
    overwrite_output_dir: bool = False,
    backend: str = "auto",
    revision: str | None = None,
    **flags: Any,
) -> Summary:
    """Find what raw reviews complain about, ask for and praise. It is `pst-hf analyze` as a function.

    >>> summary = analyze(frame, by="location", date="date", rating="stars")
    >>> summary.problems

    Args:
        data: A DataFrame, a `datasets.Dataset`, the path of a file, or a list of several of these.
        model: A finished model. By default a built-in one reads the reviews, and nothing is trained.
        output_dir: Keeps the model and its outputs for the next call. Training needs it.
        flags: The other flags of the command, as for `summarize`.
    """
    choice = ModelChoice(str(model) if model else None, adapt, time_budget, overwrite_output_dir, backend, revision)
    settings = Settings.from_keywords(**flags | {"themes": flags.get("themes") or AUTO})
    return build_summary(data, settings, choice, Path(output_dir).expanduser() if output_dir else None)


def summarize(data: Any, **flags: Any) -> Summary:
    """Summarize reviews that have their terms already. It is `pst-hf summarize` as a function.

    Args:
        data: The DataFrame that `Extractor.extract` returns; records with `text` and `terms`, as a list, a DataFrame
            or a `datasets.Dataset`; the path of a file that `pst-hf extract` wrote; or a list of several of these.
        flags: The flags of the command. `by`, `rating`, `date` and `id` name columns. `where` gives for each column
            the value or values whose reviews to keep. `themes` is `"auto"`, a list of names, or the path of a file.
    """
    return build_summary(data, Settings.from_keywords(**flags))


def build_summary(
    inputs: Any,
    settings: Settings,
    choice: ModelChoice | None = None,
    folder: Path | None = None,
    output: Path | None = None,
    mentions: Path | None = None,
) -> Summary:
    """Summarize the inputs, whose terms are first found if there is a `choice` of model.

    `folder` keeps what the models gave. All that can be wrong with the files, also with the `output` and the
    `mentions` that the summary is to be saved to, is raised before a model runs.
    """
    groups = read_groups(settings.groups, settings.reading.encoding) if settings.groups else {}
    previous = Previous(settings.previous) if settings.previous else None
    given = given_themes(settings) or (previous.themes if previous else {})
    exclude = [term for each in settings.exclude for term in split_terms(each)]
    data = read_reviews(inputs, settings.reviews, settings.reading)
    if not choice and not data.has_terms:
        raise PSTError("the reviews have no `terms`. Give the output of `pst-hf extract`, or use `pst-hf analyze`.")
    timeline_of([review.date for review in data.reviews], settings.period, data.precision)
    Outputs(output, mentions, settings, data.paths)
    if not settings.uses_models:
        corpus = corpus_of(data, [[]] * len(data.reviews), settings.min_score)
        corpus.set_topics(gather(corpus.spellings(), groups, exclude))
        return Summary(Analysis(corpus, settings))
    if previous:
        previous.check(settings)
    if folder and choice:
        check_writable(folder)
    # Only now, since a summary without themes does not wait for torch.
    from pst_hf.insights.embedding import load_embedder
    from pst_hf.insights.reading import Reader
    from pst_hf.utils.host import as_guest

    with as_guest():
        cache = Cache(folder)
        # It loads first, so that a wrong name is not found out only after the long reading.
        embed = load_embedder(data, settings, previous.embedding_model if previous else None, cache)
        corpus = corpus_of(*Reader(settings, choice, folder, cache).read(data), settings.min_score)
        corpus.embedding_model, corpus.old = embed.name, previous.find_old(corpus.data.reviews) if previous else set()
        set_gists(corpus, previous.product_words if previous else None)
        spellings = corpus.spellings()
        corpus.set_topics(gather(spellings, groups, exclude, by_meaning(embed, spellings.values(), given)))
        themer = Themer(corpus, embed, given)
        themer.place_topics(list(groups), are_old=bool(previous and given is previous.themes))
        find_points(corpus, embed.meanings, previous)
        themer.place_clauses()
    themer.count_clauses(previous)
    return Summary(Analysis(corpus, settings, previous))


def _frame(table: Table) -> pd.DataFrame:
    return pd.DataFrame(list(table.rows), columns=list(table.header))
