"""Text to token ids, in windows that an encoder can read."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from tokenizers import Encoding, Tokenizer

from pst_hf.errors import PSTError
from pst_hf.text.cleaning import plain_text
from pst_hf.text.sentences import sentence_spans
from pst_hf.text.spans import Span, without_surrogates

# A text up to this many tokens is read whole. A longer one is read by sentences, as the model was trained.
WHOLE_TEXT_TOKENS = 64
# Shorter pieces stay with the next one: they are mostly abbreviations, and would have no context.
MIN_SENTENCE_TOKENS = 8
WINDOW_TOKENS = 128


class Tokens(NamedTuple):
    """A text's token ids, and the span of the unchanged text that each token stands for."""

    ids: list[int]
    offsets: list[Span]


class Window(NamedTuple):
    """A part of a text: the encoder reads tokens `start:end`, and its logits count for `keep_start:keep_end`."""

    start: int
    end: int
    keep_start: int
    keep_end: int


class WindowedText(NamedTuple):
    """A text that is ready for a model: its tokens, its windows, and each window's ids with the special tokens."""

    text: str
    ids: list[int]
    offsets: list[Span]
    windows: list[Window]
    sequences: list[list[int]]


class WindowTokenizer:
    """A tokenizer that skips markup and emoji, never truncates or pads, and knows where its special tokens go.

    If the model's `config` has a `reading_question`, that counts among the special tokens before each text.
    """

    def __init__(self, tokenizer: Tokenizer, max_length: int, pad_id: int, config: Any = None) -> None:
        self.tokenizer = Tokenizer.from_str(tokenizer.to_str())
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in a review is text
        self.max_length = max_length
        self.pad_id = pad_id
        question = getattr(config, "reading_question", None)
        probe = self.tokenizer.encode(without_surrogates(question), "a") if question else self.tokenizer.encode("a")
        content = [index for index, sequence in enumerate(probe.sequence_ids) if sequence == bool(question)]
        self.has_token_types = bool(question) and reads_token_types(config)
        self.prefix: list[int] = probe.ids[: content[0]]
        self.suffix: list[int] = probe.ids[content[-1] + 1 :]
        self.max_content_length = max_length - len(self.prefix) - len(self.suffix)
        if question and self.max_content_length < max_length // 2:
            raise PSTError("reading_question takes up more than half of what the encoder can read. Shorten it.")

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        """Tokenize texts, without the special tokens."""
        plain = [plain_text(text) for text in texts]
        found = self.tokenizer.encode_batch([without_surrogates(p.text) for p in plain], add_special_tokens=False)
        return [Tokens(each.ids, p.original_spans(each.offsets)) for p, each in zip(plain, found, strict=True)]

    def cut(self, texts: Sequence[str]) -> list[WindowedText]:
        """Tokenize texts, and cut them into the sequences that a model reads, in training as in prediction."""
        windowed = []
        for text, (ids, offsets) in zip(texts, self.tokenize(texts), strict=True):
            windows = self.windows(text, offsets)
            sequences = [self.with_special_tokens(ids[window.start : window.end]) for window in windows]
            windowed.append(WindowedText(text, ids, offsets, windows, sequences))
        return windowed

    def beginnings(self, texts: Sequence[str]) -> list[list[int]]:
        """Return for each text one sequence, with its special tokens and as much of the text as fits."""
        return [self.with_special_tokens(each.ids[: self.max_content_length]) for each in self.tokenize(texts)]

    def tokenize_pairs(self, pairs: Sequence[tuple[str, str]]) -> list[Encoding]:
        """Tokenize pairs, with special tokens, cut to the encoder's length. Their offsets are not to be used."""
        plain = [tuple(without_surrogates(plain_text(text).text) for text in pair) for pair in pairs]
        self.tokenizer.enable_truncation(self.max_length)
        try:
            return self.tokenizer.encode_batch(plain)
        finally:
            self.tokenizer.no_truncation()

    def with_special_tokens(self, ids: Sequence[int]) -> list[int]:
        return [*self.prefix, *ids, *self.suffix]

    def token_types(self, sequence: Sequence[int]) -> list[int]:
        """Give the segment of each token that `with_special_tokens` returned: 0 for the question, 1 for the text."""
        return [int(index >= len(self.prefix)) for index in range(len(sequence))]

    def windows(self, text: str, offsets: Sequence[Span]) -> list[Window]:
        """Divide a text into windows whose kept parts cover every token exactly once, in order."""
        size = min(WINDOW_TOKENS, self.max_content_length)
        cuts = [0]
        if len(offsets) > min(WHOLE_TEXT_TOKENS, size):
            token_ends = [end for _, end in offsets]
            plain = plain_text(text)
            for _, end in sentence_spans(plain.text)[:-1]:
                cut = bisect_right(token_ends, plain.ends[end - 1])
                if cut - cuts[-1] >= MIN_SENTENCE_TOKENS:
                    cuts.append(cut)
        return [window for start, end in pairwise([*cuts, len(offsets)]) for window in _slide(start, end, size)]


def reads_token_types(config: Any) -> bool:
    return getattr(config, "type_vocab_size", 0) > 1


def _slide(start: int, end: int, size: int) -> list[Window]:
    """Cover tokens `start:end` with overlapping windows, so that each is judged with context on both sides."""
    margin = size // 8
    windows = []
    kept = start
    while kept < end:
        first = max(start, min(kept - margin, end - size))
        last = min(first + size, end)
        keep_end = end if last == end else last - margin
        windows.append(Window(first, last, kept, keep_end))
        kept = keep_end
    return windows
