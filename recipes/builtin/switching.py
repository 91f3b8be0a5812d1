"""Code-switching: a review's terms are replaced by the terms of another language's reviews that mean the same."""

import random
import re
from collections.abc import Mapping, Sequence

import torch
from torch.nn import functional

from builtin.training import Encoder, load
from pst_hf.models.loading import load_tokenizer

_TERM_TEXT = re.compile(r"(?<=\[)[^|\]]+(?=\|)")
# The cosine below which the nearest term is seldom a translation.
LEAST_SIMILARITY = 0.85


def switch_terms(lines: Mapping[str, Sequence[str]], encoder: Encoder, rng: random.Random) -> list[str]:
    """Take marked lines by language, and return those in which a term could be switched, with their marks."""
    terms = {code: sorted({term for line in own for term in _TERM_TEXT.findall(line)}) for code, own in lines.items()}
    vectors = _embed(terms, encoder)
    switched = []
    for code, own in lines.items():
        dictionaries = []
        for other in sorted(lines.keys() - {code}):
            similarities, nearest = (vectors[code] @ vectors[other].T).max(dim=1)
            pairs = zip(terms[code], nearest.tolist(), similarities >= LEAST_SIMILARITY, strict=True)
            dictionaries.append({term: terms[other][index] for term, index, is_near in pairs if is_near})
        switched += [new for line in own if (new := _translated(line, rng.choice(dictionaries))) != line]
    return switched


def _translated(line: str, dictionary: Mapping[str, str]) -> str:
    return _TERM_TEXT.sub(lambda term: dictionary.get(term[0], term[0]), line)


@torch.no_grad()
def _embed(terms: Mapping[str, list[str]], encoder: Encoder) -> dict[str, torch.Tensor]:
    model, tokenizer = load(encoder)[0].base_model, load_tokenizer(encoder.name, encoder.revision)
    vectors = {}
    for code, own in terms.items():
        by_length = sorted(own, key=len)
        sums: dict[str, torch.Tensor] = {}
        for first in range(0, len(own), 64):
            batch = by_length[first : first + 64]
            inputs = tokenizer(batch, padding=True, return_tensors="pt")
            states = model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
            sums |= dict(zip(batch, states.sum(dim=1), strict=True))
        vectors[code] = functional.normalize(torch.stack([sums[term] for term in own]))
    return vectors
