"""Removing markup and emoji from a text, while remembering where each remaining character stood."""

import html
import html.entities
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import regex

from pst_hf.text.spans import Span

# Known names only, since "the <Enter> key" and "<sigh>" are text. "<s>" is RoBERTa's first token.
_BLOCK_TAGS = "article|blockquote|body|br|center|d[dlt]|div|h[1-6r]|html|li|[ou]l|p|pre|section|t[dhr]|table|tbody"
_INLINE_TAGS = "a|abbr|b|big|cite|code|del|em|font|i|img|ins|mark|small|span|strike|strong|su[bp]|u|wbr"
# Pictures, dingbats and bullets, with the selectors and flag letters that join them. Not ®, ™, °, ○ or ♯.
_PICTURES = (
    "\u231a\u231b\u23e9-\u23fa\u25a0-\u25c7\u25cf\u25fb-\u266c\u2670-\u27bf\u2b00-\u2bff\u20e3\ufe0e\ufe0f"
    "\U0001f000-\U0001faff\U000e0020-\U000e007f"
)
_EMOJI = f"(?:(?:[0-9#*]\ufe0f?\u20e3|[^\\w\\s]\ufe0f|[{_PICTURES}])\u200d?)"


def _tag(names: str) -> str:
    name = f"/?(?:{names}|{names.upper()})"
    return rf"<{name}(?:\s[^<>=]*=[^<>]*|\s*/?)>|&lt;{name}\s*/?&gt;"


# Patterns with their replacements, applied in order. They also go into a saved tokenizer, so they keep to the syntax
# that Python, Oniguruma and JavaScript share.
TAG_RULES = [
    (_tag(_BLOCK_TAGS) + r"|\[/?(?:h[1-3]|list|quote)\]|\[\*\]|[\v\f]", "\n"),
    (_tag(_INLINE_TAGS) + r"|\[/?[biu]\]|<!--[^<>]*-->", ""),
]
# They leave the spaces of a text that never had the emoji, because byte-level tokenizers see every space.
EMOJI_RULES = [
    (rf"(?<![^\n])(?:{_EMOJI} ?)+", ""),
    (rf" ?{_EMOJI}(?=\w)(?![{_PICTURES}" "\u200d])", " "),
    (rf" ?{_EMOJI}+", ""),
]

# Only with its semicolon: `html.unescape` alone also turns "R&B&notes" into "R&B¬es". Exports often escape twice.
_ENTITY = regex.compile(r"&(?:amp;)?(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")
# Markdown's asterisks, only in pairs: "sh**" is text.
_BOLD = r"(?<![\w*])\*\*(?=\w[^*\n]{0,200}\*\*(?![\w*]))|\*\*(?<=(?<![\w*])\*\*\w[^*\n]{0,200}\*\*)(?![\w*])"
# UTF-8 that some program read as Windows-1252, as in "donâ€™t". "É»" alone could be real text, so a repair needs two
# such characters in a row, or one that begins as the common ones do.
_BYTES = {bytes([byte]).decode("cp1252", "ignore") or chr(byte): byte for byte in range(0x80, 0x100)}
_TAIL = f"[{''.join(list(_BYTES)[:64])}]"
_GARBLED = f"(?:[Â-ß]{_TAIL}|[à-ï]{_TAIL}{{2}}|[ð-ô]{_TAIL}{{3}})"
_MAY_CHANGE = regex.compile(rf"[<&\[*\v\f{_PICTURES}]|{_GARBLED}")
_SEPARATOR = regex.compile(rf"[\n\r\x85\u2028\u2029{_PICTURES}]")

_Step = tuple[regex.Pattern[str], Callable[[regex.Match[str]], str]]


def _character(entity: regex.Match[str]) -> str:
    if entity[1][0] == "#" or f"{entity[1]};" in html.entities.html5:
        return html.unescape(f"&{entity[1]};").replace("\xa0", " ")
    return entity[0].replace("&amp;", "&")


def _repaired(garbled: regex.Match[str]) -> str:
    return bytes(map(_BYTES.__getitem__, garbled[0])).decode(errors="replace")


def _step(pattern: str, replacement: str) -> _Step:
    return regex.compile(pattern), lambda _: replacement


_REPAIR = regex.compile(f"(?=[ÂÃâð]|{_GARBLED}{{2}}){_GARBLED}+"), _repaired
_MARKUP_STEPS = [_REPAIR, *(_step(*rule) for rule in TAG_RULES), _step(_BOLD, ""), (_ENTITY, _character)]
_ALL_STEPS = [*_MARKUP_STEPS, *(_step(*rule) for rule in EMOJI_RULES)]


class PlainText(NamedTuple):
    """A cleaned text. Its character `i` stands for `original[starts[i]:ends[i]]`; `starts` has one entry more."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    def original_spans(self, spans: list[Span]) -> list[Span]:
        """Translate spans of the cleaned text into spans of the original."""
        if isinstance(self.starts, range):  # nothing was replaced
            return spans
        return [
            (self.starts[start], self.ends[end - 1] if start < end else self.starts[start]) for start, end in spans
        ]

    def cleaned_span(self, start: int, end: int) -> Span:
        """Translate a span of the original into the cleaned text. It is empty if all that it held was removed."""
        first = bisect_right(self.ends, start)
        return first, max(first, bisect_left(self.starts, end))


def plain_text(text: str) -> PlainText:
    """Return what a model reads: the text without markup and emoji."""
    return _cleaned(text, _ALL_STEPS)


def without_markup(text: str) -> PlainText:
    """Return what a person reads: block tags become line breaks, other tags go, and encoded signs are decoded."""
    return _cleaned(text, _MARKUP_STEPS)


def separates(gap: str) -> bool:
    """Say whether the text between two words holds a line break or an emoji."""
    return bool(_SEPARATOR.search(without_markup(gap).text))


def _cleaned(text: str, steps: Iterable[_Step]) -> PlainText:
    plain = PlainText(text, range(len(text) + 1), range(1, len(text) + 1))
    if _MAY_CHANGE.search(text):
        for pattern, replace in steps:
            found = ((match, replace(match)) for match in pattern.finditer(plain.text))
            if changes := [(match.start(), match.end(), new) for match, new in found if new != match[0]]:
                plain = _with_changes(plain, changes)
    return plain


def _with_changes(plain: PlainText, changes: list[tuple[int, int, str]]) -> PlainText:
    pieces: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    done = 0
    for start, end, new in changes:
        last = plain.ends[end - 1]
        # A space covers nothing, or a token that begins with it would cover the tag or emoji that it replaced.
        first = last if new.isspace() else plain.starts[start]
        pieces += plain.text[done:start], new
        starts += *plain.starts[done:start], *[first] * len(new)
        ends += *plain.ends[done:start], *[last] * len(new)
        done = end
    return PlainText("".join(pieces) + plain.text[done:], [*starts, *plain.starts[done:]], [*ends, *plain.ends[done:]])
