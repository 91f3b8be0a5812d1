"""Saving themes in a file that the user can edit, and reading the themes that the user gives."""

import json
import logging
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from pst_hf.data.files.source import check_exists
from pst_hf.errors import DataError, PSTError
from pst_hf.insights.groups import read_groups, split_terms
from pst_hf.insights.reviews import Corpus
from pst_hf.insights.settings import AUTO, Settings
from pst_hf.insights.statistics.tally import OTHER
from pst_hf.insights.topics import term_key
from pst_hf.utils.files import digest, write_text

logger = logging.getLogger(__name__)

_HEADER = """\
# Each theme, and its topics with the commonest first. Rename, add or delete themes, and move topics between them.
# Pass this file as --themes to get the same themes again. A term that it lacks goes under the nearest theme.
"""
# The last line tells a file that is as we wrote it, and so may be replaced.
_SEAL = "# Written by pst-hf summarize: "


def given_themes(settings: Settings, encoding: str | None) -> dict[str, list[str]]:
    """Return the user's themes, each with the terms listed for it, or none if they are to be found."""
    if not settings.themes or list(settings.themes) == [AUTO]:
        return {}
    if path := settings.themes_file:
        check_exists(path)
        themes = _from_json(path) if path.suffix.lower() == ".json" else read_groups(path, encoding)
    else:
        names = [name for each in settings.themes for name in split_terms(each)]
        themes = {name: [] for name in {term_key(name): name for name in reversed(names)}.values()}
    if not set(map(term_key, themes)) - {OTHER}:
        raise PSTError(f"themes needs a name besides {OTHER!r}, which holds what fits nowhere.")
    return themes


def write_themes(path: Path, corpus: Corpus, themes: Sequence[str], inputs: Sequence[Path]) -> bool:
    """Write the file and return True, unless it is an input or has been edited since it was written."""
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        return False
    if path.exists():
        body, _, seal = path.read_text(encoding="utf-8", errors="replace").rpartition(_SEAL)
        if seal.strip() != digest(body):
            logger.warning(f"{path} has been edited, so it was kept. To use it, add --themes {path}.")
            return False
    topics: dict[str, Counter[str]] = defaultdict(Counter)
    for mention in corpus.mentions:
        if mention.key:
            topics[mention.theme][mention.topic] += 1
    body = _HEADER + "".join(_lines(theme, [topic for topic, _ in topics[theme].most_common()]) for theme in themes)
    write_text(path, f"{body}\n{_SEAL}{digest(body + chr(10))}\n")
    return True


def _lines(theme: str, topics: Sequence[str]) -> str:
    # Non-breaking spaces keep a topic on one line.
    listed = ", ".join(typed.replace(" ", "\u00a0") for topic in topics if (typed := _as_typed(topic)))
    lines = textwrap.wrap(listed, 110, break_long_words=False, break_on_hyphens=False)
    name = re.sub(r"[:：]", " ", theme).lstrip("#[{-*• ")
    return f"\n{name}:\n" + "".join(f"    {line}\n".replace("\u00a0", " ") for line in lines)


def _as_typed(topic: str) -> str:
    """Write a topic without the punctuation that the file gives a meaning, or as nothing if that changes it."""
    typed = " ".join(re.sub(r"[,;:，；：、\[\]{}]|(?<!\w)#", " ", topic).split()).lstrip("-*• ")
    return typed if term_key(typed) == term_key(topic) else ""


def _from_json(path: Path) -> dict[str, list[str]]:
    try:
        themes = json.loads(path.read_bytes())["themes"]
        if all(isinstance(each.get("terms", []), list) for each in themes):
            return {str(each["name"]).strip(): list(map(str, each.get("terms", []))) for each in themes}
    except json.JSONDecodeError as error:
        raise DataError(str(path), f"not valid JSON: {error.msg}", f"line {error.lineno}") from None
    except (AttributeError, LookupError, TypeError, UnicodeError):
        pass
    raise DataError(str(path), 'expected a summary\'s JSON: {"themes": [{"name": "service", "terms": ["waiter"]}]}')
