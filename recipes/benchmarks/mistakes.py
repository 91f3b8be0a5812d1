"""A discriminator that learns from taggers' real mistakes, and reweighs their soft labels. It is for untyped terms.

It starts from a tagger, and reads a sentence with one span between brackets. Its verdict is that tagger's own output
for the span's first word, so before any training it already knows what a term looks like.
"""

import random
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from scoring import SCHEME
from torch.nn import functional

from pst_hf.run.encoders import Trained
from pst_hf.run.engine import Engine
from pst_hf.run.objectives import Objective
from pst_hf.text.spans import Record, Span, word_spans
from pst_hf.text.tags import word_of_each_token
from pst_hf.training.base import Row
from pst_hf.training.collator import Example
from pst_hf.training.tagger import TaggerTrainer

# Flattening the taggers' probabilities brings their near misses among the candidates.
TEMPERATURE = 2
LEAST_PROBABILITY = 0.04
UNJUDGED = -1


def candidates(words: np.ndarray) -> Iterator[Span]:
    """Yield the runs of words, as first and after last, that a tagger's probabilities give a chance to be a term."""
    flat = words ** (1 / TEMPERATURE)
    outside, begins, inside = (flat / flat.sum(axis=1, keepdims=True)).T
    opens, goes_on = begins + inside * np.append(1, outside[:-1]), np.append(inside[1:], 0)
    for first, probability in enumerate(opens):
        for last in range(first, len(words)):
            if probability * (1 - goes_on[last]) >= LEAST_PROBABILITY:
                yield first, last + 1
            if (probability := probability * goes_on[last]) < LEAST_PROBABILITY:
                break


def bracketed(text: str, run: Span) -> str:
    """Put a run of words between brackets, after which its first word has the next index."""
    words = word_spans(text)
    start, end = words[run[0]][0], words[run[1] - 1][1]
    return f"{text[:start]}[ {text[start:end]} ]{text[end:]}"


def real_mistakes(records: Sequence[Record], out_of_fold: Sequence[np.ndarray], seed: int) -> Objective:
    """Learn to tell the labelled terms from the other candidates, and from a moved boundary for every second term."""
    rng, rows = random.Random(seed), []
    for record, probabilities in zip(records, out_of_fold, strict=True):
        words = word_spans(record["text"])
        edges = [[(term["start"], term["end"]), (term["end"] - 1, term["end"])] for term in record["terms"]]
        gold = [(first, last + 1) for first, last in map(partial(word_of_each_token, words), edges)]
        moves = [rng.choice([(-1, 0), (1, 0), (0, -1), (0, 1)]) for _ in gold]
        moved = [(run[0] + move[0], run[1] + move[1]) for run, move in zip(gold, moves, strict=True)]
        made_up = [run for run in moved if 0 <= run[0] < run[1] <= len(words) and rng.random() < 0.5]
        rows += [
            {"text": bracketed(record["text"], run), "word": run[0] + 1, "right": run in gold}
            for run in sorted({*gold, *made_up, *candidates(probabilities)})
        ]
    return Objective(partial(VerdictTrainer, train_dataset=rows), [rows], SCHEME.names, lambda _: len(rows))


class VerdictTrainer(TaggerTrainer):
    """Trains a tagger to put a row's `word` in a term if the row is `right`, and outside if not."""

    def record_labels(self, record: Row, offsets: list[Span]) -> list[Any]:
        labels, owners = [UNJUDGED] * len(offsets), word_of_each_token(word_spans(record["text"]), offsets)
        labels[next(token for token, word in enumerate(owners) if word >= record["word"])] = int(record["right"])
        return labels

    def make_examples(self, rows: list[Row], rng: random.Random) -> list[Example]:
        examples = super().make_examples(rows, rng)
        for example in examples:
            pairs = zip(example["labels"], example["weights"], strict=True)
            example["weights"] = [float(label != UNJUDGED and weight > 0) for label, weight in pairs]
        return examples

    def token_losses(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        in_a_term = logits[..., 1:].logsumexp(dim=-1) - logits[..., 0]
        return functional.binary_cross_entropy_with_logits(in_a_term, labels.clamp(min=0).float(), reduction="none")


def judge(engine: Engine, model: Trained, texts: Sequence[str], taught: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Judge the candidates in what teachers have `taught`, and return the verdicts as probabilities for each word."""
    asked = [(index, run) for index, words in enumerate(taught) for run in candidates(words)]
    answers = engine.probabilities("verdicts", model, [bracketed(texts[index], run) for index, run in asked])
    found = [np.zeros_like(words) for words in taught]
    for (index, (first, after)), answer in zip(asked, answers, strict=True):
        right = 1 - answer[first + 1, 0]
        found[index][first, 1] += right
        found[index][first + 1 : after, 2] += right
    for words in found:
        words /= np.maximum(1, words.sum(axis=1, keepdims=True))
        words[:, 0] = 1 - words[:, 1:].sum(axis=1)
    return found
