"""Rendering self-contained HTML pages. They hold no script and load nothing, and every value in them is escaped."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from pst_hf.publish.wording import count, points

_environment = Environment(
    loader=PackageLoader("pst_hf.publish"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


class Highlight(NamedTuple):
    """A marked span of a text. `kind` is a CSS class, and `note` follows the text in small print."""

    start: int
    end: int
    kind: str = ""
    note: str = ""


def pieces(text: str, highlights: Iterable[Highlight]) -> Iterator[tuple[str, Highlight | None]]:
    """Split a text into parts, each with its highlight if it has one. Highlights must not overlap."""
    done = 0
    for highlight in sorted(highlights):
        yield text[done : highlight.start], None
        yield text[highlight.start : highlight.end], highlight
        done = highlight.end
    yield text[done:], None


def render(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(**values)


_environment.filters |= {"points": points, "count": count, "pieces": pieces}
