"""Writing a summary's files together, and never over a file or an edit of the user's."""

import json
import logging
import re
import shutil
import tempfile
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from pst_hf.data.writers import check_output, write_table
from pst_hf.errors import PSTError
from pst_hf.insights.analysis import Analysis
from pst_hf.insights.settings import Settings
from pst_hf.insights.tables import count_table, mention_table, problem_table, rounded, topic_table
from pst_hf.insights.topics import term_key
from pst_hf.utils.files import PARTIAL_SUFFIX, digest, file_hash, read_json, together, write_text

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
PAGE, TOPICS, PROBLEMS, COUNTS, JSON, THEMES = ".html", ".csv", ".problems.csv", ".counts.csv", ".json", ".themes.txt"
MENTIONS = "mentions"

# How a file begins, or for Parquet ends, that we wrote and have no hash of.
_SIGNATURES = {
    PAGE: rb'<title>What the reviews talk about|content="pst-hf summarize"',
    TOPICS: rb"topic,reviews,share,",
    PROBLEMS: rb"kind,name,theme,reviews,status,",
    COUNTS: rb"kind,name,theme,period,group,",
    JSON: rb'"format_version": 1,\s+"themes": \[',
    MENTIONS: rb"(?s)row.*term.*start.*end.*topic.*theme.*polarity.*quote",
}
_THEMES_HEADER = """\
# Each theme, and its topics with the commonest first. Rename, add or delete themes, and move topics between them.
# Pass this file as --themes to get the same themes again. A term that it lacks goes under the nearest theme.
"""
# The last line tells a file of themes that is as we wrote it, and so may be replaced.
_SEAL = "# Written by pst-hf summarize: "


class Outputs:
    """The paths of a summary's files, by their endings. Building it refuses any that cannot safely be written.

    `NAME.json` holds a hash of each file, by which the next run tells whether it has been edited.
    """

    def __init__(self, output: Path | None, mentions: Path | None, settings: Settings, inputs: Sequence[Path]) -> None:
        self.paths: dict[str, Path] = {}
        self._inputs = [*inputs, *filter(None, [settings.groups, settings.themes_file])]
        self._unsure: list[Path] = []
        if output:
            if output.suffix.lower() not in (TOPICS, PAGE):
                raise PSTError(f"end the output's name with .html or .csv, not as in {output}. Both are written.")
            ends = (PAGE, TOPICS, PROBLEMS, COUNTS, JSON, *[THEMES] * settings.uses_models)
            self.paths = {end: output if output.suffix.lower() == end else output.with_suffix(end) for end in ends}
        if mentions:
            for other in (*self._inputs, *self.paths.values(), *filter(None, [settings.previous])):
                if mentions.resolve() == other.resolve():
                    raise PSTError(f"the mentions would replace {other}. Choose another name for them.")
                check_output(mentions, other)
            self.paths[MENTIONS] = mentions
        hashes, is_sealed = _stored_hashes(self.paths.get(JSON))
        for end, path in self.paths.items():
            if end == THEMES or not path.exists() or (path.is_file() and not path.stat().st_size):
                continue
            if _is_among(path, self._inputs):
                raise PSTError(f"the output would replace the input {path}. Choose another --output.")
            known = hashes.get(path.name if end == MENTIONS else end)
            if end == JSON and (is_sealed or _is_among(path, [settings.previous])):
                continue
            if known and path.is_file() and known == _hash(path):
                continue
            if known or (end == JSON and hashes):
                raise PSTError(f"{path} has been edited, and would be replaced. Rename it, or change --output.")
            if not path.is_file() or not _has_signature(path, end):
                raise PSTError(f"the output would replace {path}, which is no summary. Choose another name for it.")
            self._unsure += [path] * (end != PAGE and bool(output))
        for folder in {path.parent for path in self.paths.values()}:
            check_writable(folder)

    def write(self, analysis: Analysis, page: str = "", stored: dict[str, Any] | None = None) -> list[Path]:
        """Write all the files, or none if one fails. Returns their paths."""
        tables = {TOPICS: topic_table, PROBLEMS: problem_table, COUNTS: count_table}
        paths, hashes = dict(self.paths), {}
        if THEMES in paths and not self._may_replace_themes(paths[THEMES]):
            del paths[THEMES]
        for path in self._unsure:
            copy = next(c for n in count(1) if not (c := path.with_name(f"{path.stem}.old-{n}{path.suffix}")).exists())
            shutil.copyfile(path, copy)
            logger.warning(f"Nothing tells whether {path} has been edited, so it was copied to {copy}.")
        with together():
            for end, path in paths.items():
                if end == PAGE:
                    write_text(path, page)
                elif end == MENTIONS:
                    write_table(*mention_table(analysis), path)
                elif end in tables:
                    write_table(*rounded(tables[end](analysis)), path)
                if end not in (JSON, THEMES):
                    hashes[path.name if end == MENTIONS else end] = _hash(path.with_name(path.name + PARTIAL_SUFFIX))
            if THEMES in paths:
                write_text(paths[THEMES], _themes_text(analysis))
            if JSON in paths:
                stored = {"format_version": FORMAT_VERSION, **(stored or {}), "files": hashes}
                write_text(paths[JSON], _as_json(stored | {"seal": digest(stored)}))
        return list(paths.values())

    def _may_replace_themes(self, path: Path) -> bool:
        if not path.exists() or _is_among(path, self._inputs):
            return not path.exists()
        body, _, seal = path.read_text(encoding="utf-8", errors="replace").rpartition(_SEAL)
        if seal.strip() != digest(body):
            logger.warning(f"{path} has been edited, so it was kept. To use it, add --themes {path}.")
        return seal.strip() == digest(body)


def check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise PSTError(f"cannot write to the folder {folder}: {error.strerror}.") from None


def _as_json(stored: dict[str, Any]) -> str:
    """Indent the JSON, but keep a list of row numbers on one line."""
    return re.sub(r",\n +(?=\d)", ", ", json.dumps(stored, ensure_ascii=False, default=str, indent=2)) + "\n"


def _stored_hashes(path: Path | None) -> tuple[dict[str, str], bool]:
    """Read the hashes of an earlier summary's files from its JSON, and tell whether that is itself unedited."""
    with suppress(AttributeError, LookupError, OSError, RecursionError, TypeError, ValueError):
        if path and _has_signature(path, JSON):
            stored = read_json(path)
            return dict(stored["files"]), stored.pop("seal") == digest(stored)
    return {}, False


def _has_signature(path: Path, end: str) -> bool:
    size = 20_000 if end == MENTIONS else 1000
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size) if path.suffix.lower() == ".parquet" else 0)
        return bool(re.search(_SIGNATURES[end], file.read(size)))


def _hash(path: Path) -> str:
    return file_hash(path)[:16]


def _is_among(path: Path, others: Sequence[Path | None]) -> bool:
    return any(other and other.exists() and path.samefile(other) for other in others)


def _themes_text(analysis: Analysis) -> str:
    body, topics = _THEMES_HEADER, analysis.corpus.topics()
    for theme in analysis.themes:
        names = analysis.corpus.examples.get(theme) or topics[theme]
        # Non-breaking spaces keep a topic on one line.
        listed = ", ".join(typed.replace(" ", "\u00a0") for name in names if (typed := _as_typed(name)))
        lines = textwrap.wrap(listed, 110, break_long_words=False, break_on_hyphens=False)
        body += f"\n{re.sub('[:：]', ' ', theme).lstrip('#[{-*• ')}:\n"
        body += "".join(f"    {line}\n".replace("\u00a0", " ") for line in lines)
    return f"{body}\n{_SEAL}{digest(body + chr(10))}\n"


def _as_typed(topic: str) -> str:
    """Write a topic without the punctuation that the file gives a meaning, or as nothing if that changes it."""
    typed = " ".join(re.sub(r"[,;:，；：、\[\]{}]|(?<!\w)#", " ", topic).split()).lstrip("-*• ")
    return typed if term_key(typed) == term_key(topic) else ""
