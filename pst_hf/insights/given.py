"""The user's own topics and themes: lines of `name: term, term`, a corrected table, or a summary's JSON."""

import json
import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pst_hf.data.files.cells import name_key, optional_text
from pst_hf.data.files.columns import find_column
from pst_hf.data.files.detect import read_table
from pst_hf.data.files.own_tables import unguard
from pst_hf.data.files.source import Source, check_exists, input_name, rereadable
from pst_hf.data.files.table import Reading, ReadOptions, counted, listed, shown
from pst_hf.data.reviews import ALL
from pst_hf.errors import DataError, PSTError
from pst_hf.insights.remarks import OTHER
from pst_hf.insights.settings import AUTO, Settings
from pst_hf.insights.topics import term_key

logger = logging.getLogger(__name__)

TERM_SEPARATOR = re.compile(r"[;；，、\t\r\n]|,(?!\d{3})|(?<!\d),")

# The colon of "16:9 screen" opens no topic.
_COLON = re.compile(r"(?<!\d)[:：]|[:：](?!\d)")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")
_TYPED_FORM = "Write a line `topic: term, term` for each topic"
_WRAPPING = " \u00a0\"'“”‘’[]"

# The place in the file, a topic, and terms of it.
Line = tuple[str, str, list[str]]


def given_themes(settings: Settings) -> dict[str, list[str]]:
    """Return the user's themes, each with the terms or examples listed for it, or none if they are to be found."""
    if not settings.themes or list(settings.themes) == [AUTO]:
        return {}
    if not (path := settings.themes_file):
        named: dict[str, tuple[str, list[str]]] = {}
        for each in settings.themes:
            name, *examples = _COLON.split(each, maxsplit=1)
            for part in [name.strip()] if examples else split_terms(name):
                named.setdefault(term_key(part), (part, []))[1].extend(split_terms("".join(examples)))
        themes = dict(named.values())
    elif path.suffix.lower() == ".json":
        _, themes = read_summary(path)
    else:
        check_exists(path)
        themes = read_groups(path, settings.reading.encoding)
    themes = {OTHER if term_key(name) == OTHER else name: terms for name, terms in themes.items()}
    if not themes.keys() - {OTHER}:
        raise PSTError(f"themes needs a name besides {OTHER!r}, which holds what fits nowhere.")
    return themes


def read_summary(path: Path) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """Read a summary's JSON, of this release or an earlier one, and its themes."""
    check_exists(path)
    try:
        stored = json.loads(path.read_bytes())
        themes = {
            str(each["name"]).strip(): each.get("examples", []) + each.get("terms", []) for each in stored["themes"]
        }
        if not any(isinstance(term, list | dict) for terms in themes.values() for term in terms):
            return stored, {name: list(map(str, terms)) for name, terms in themes.items()}
    except json.JSONDecodeError as error:
        raise DataError(str(path), f"not valid JSON: {error.msg}", f"line {error.lineno}") from None
    except (AttributeError, LookupError, RecursionError, TypeError, UnicodeError):
        pass
    raise DataError(str(path), 'expected a summary\'s JSON: {"themes": [{"name": "service", "terms": ["waiter"]}]}')


def read_groups(path: str | Path, encoding: str | None = None) -> dict[str, list[str]]:
    reading = Reading(input_name(path), ReadOptions(encoding=encoding))
    names: dict[str, str] = {}
    groups: dict[str, list[str]] = {}
    placed: dict[str, tuple[str, str]] = {}
    with rereadable(path) as local:
        source = Source(local, reading)
        for where, topic, terms in _table(source) if _is_table(source) else _typed(source):
            if not topic:
                raise reading.error(f"the terms {listed(terms)} have no topic", where)
            topic = names.setdefault(term_key(topic), topic)
            for term in terms:
                first_topic, first_place = placed.setdefault(term_key(term), (topic, where))
                if first_topic != topic:
                    cause = f"{shown(term)} is in {shown(topic)} here, and in {shown(first_topic)} on {first_place}"
                    raise reading.error(f"{cause}. A term has one topic", where)
            groups[topic] = list(dict.fromkeys([*groups.get(topic, []), *terms]))
    if not groups:
        raise reading.error(f"there are no topics. {_TYPED_FORM}")
    logger.info(reading.describe(counted(len(groups), "topic")))
    return groups


def split_terms(text: str) -> list[str]:
    return [term for part in TERM_SEPARATOR.split(text) if (term := part.strip(_WRAPPING))]


def _is_table(source: Source) -> bool:
    """Tell a table from typed lines by content, since people type into a `.csv` and paste a table into a `.txt`."""
    if source.magic.startswith((b"PK\x03\x04", b"PAR1")):
        return True
    first = next(filter(str.strip, source.head), "")
    has_header = "topic" in map(name_key, re.split(r"[,;\t|]", first))
    return has_header or (source.suffix in _TABLE_SUFFIXES and not re.match(r"#|[^{,;\t]*[:：]", first))


def _table(source: Source) -> Iterator[Line]:
    reading = source.reading
    reading.options = replace(reading.options, text_column="topic")
    entries = list(read_table(source.path, reading).entries)
    # A table made with --by repeats each topic for every value.
    if overall := [entry for entry in entries if next(iter(entry.fields.values()), None) == ALL]:
        reading.count(f"rows other than those of {ALL} skipped", len(entries) - len(overall))
    for where, row in overall or entries:
        topic, terms = find_column(list(row), "topic"), find_column(list(row), "terms", "term")
        if not topic or not terms:
            raise reading.error(f"a table of groups needs the columns 'topic' and 'terms', not {listed(list(row))}")
        if stray := [cell for column, cell in row.items() if re.fullmatch(r"column \d+", column)]:
            raise reading.error(f"{shown(stray[0])} is in a column without a name. Put terms in one cell", where)
        cell = "; ".join(map(str, row[terms])) if isinstance(row[terms], list) else row[terms]
        name, members = (unguard(optional_text(each) or "") for each in (row[topic], cell))
        if name or members:
            yield where, name, split_terms(members)


def _typed(source: Source) -> Iterator[Line]:
    reading, topic = source.reading, ""
    reading.format = "typed groups"
    for number, raw in source.lines():
        where, line = f"line {number}", raw.strip()
        if not line or line.startswith("#") or line == "---":
            continue
        if line.startswith(("{", "[")):
            raise reading.error(f"JSON and INI are not read here. {_TYPED_FORM}", where)
        line = re.sub(r"\s+#\s.*", "", line)
        item = re.sub(r"^[-*•]\s+", "", line)
        name, *terms = _COLON.split(item, maxsplit=1)
        if terms:
            topic = name.strip(_WRAPPING)
        elif not (item != line or raw[0].isspace()):
            raise reading.error(f"{shown(line)} has no colon. {_TYPED_FORM}", where)
        yield where, topic, split_terms(terms[0] if terms else item)
