"""How release 0.2.0 built a pool. A folder that it began must get the same one again, or it would not resume."""

import html
import re
from collections.abc import Sequence

_ENGLISH_WORDS = frozenset(
    re.findall(r"\w+", "the and it this that with but not very you they are were have has my for great good too")
)


def identify_language(texts: Sequence[str]) -> str | None:
    """Return `en` if enough of the words are common English ones. No other language was identified."""
    sample = texts[:: max(1, len(texts) // 500)]
    words = [word for text in sample for word in re.findall(r"[^\W\d]+", text[:1000].lower())]
    return "en" if sum(word in _ENGLISH_WORDS for word in words) > 0.06 * len(words) else None


def clean(text: str) -> str:
    """Remove entities and line-break tags, and no other markup."""
    unescaped = re.sub(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w+);", lambda match: html.unescape(match[0]), text)
    return re.sub(r"(?i)<br\s*/?>|</?p>", "\n", unescaped)
