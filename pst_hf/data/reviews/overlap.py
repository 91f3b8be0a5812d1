"""Finding the held-out texts that a model has learnt, alone or inside longer ones."""

from collections.abc import Iterable

from pst_hf.data.reviews.pool import sentence_key
from pst_hf.text.language import load_sentence_splitter

# A sentence with fewer letters is a stock phrase or a word or two, which any long review may hold by chance.
MIN_LETTERS_INSIDE = 20


def count_learnt(held_out: Iterable[str], learnt: Iterable[str]) -> int:
    """Count the held-out texts of which at least half stands in a learnt text, whatever the case and punctuation."""
    keys, split = set(map(sentence_key, learnt)) - {""}, load_sentence_splitter("und")
    joined = " ".join(keys)

    def is_learnt(text: str) -> bool:
        parts = [sentence_key(sentence) for sentence in split(text)]
        known = [part for part in parts if part in keys or (len(part) >= MIN_LETTERS_INSIDE and part in joined)]
        return sentence_key(text) in keys or 0 < sum(map(len, parts)) <= 2 * sum(map(len, known))

    return sum(map(is_learnt, held_out)) if keys else 0
