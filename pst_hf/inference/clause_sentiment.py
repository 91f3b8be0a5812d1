"""Asking a pretrained sentiment classifier about each clause of a text."""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import regex
import torch

from pst_hf.data.labels.meanings import polarity_of
from pst_hf.errors import PSTError
from pst_hf.inference.backends import sequence_logits
from pst_hf.inference.decoding import sigmoid
from pst_hf.inference.torch_backend import TorchBackend, window_tokenizer
from pst_hf.models.loading import load_classifier, load_tokenizer
from pst_hf.text.spans import Span, word_spans

# Where an opinion may turn. A plain comma or "and" mostly continues one, as in "fast, light and cheap".
_TURN = regex.compile(
    r"(?i)[;.!?]+\s|\s[-–—]+\s|(?=\b(?:but|however|although|though|yet|while|whereas|except)\b)|(?<=,\s)(?=and the\b)"
)
MIN_CLAUSE_WORDS = 3


class ClauseSentiment:
    """A sequence classifier that has the labels `positive` and `negative`, in any case or cut to three letters."""

    def __init__(self, name: str, device: torch.device) -> None:
        model = load_classifier(name)
        self._outputs = {polarity_of(label): index for index, label in model.config.id2label.items()}
        if not {"positive", "negative"} <= self._outputs.keys():
            labels = ", ".join(model.config.id2label.values())
            raise PSTError(f"{name} cannot teach sentiment: its labels are {labels}, not positive and negative.")
        self._tokenizer, self.backend = window_tokenizer(load_tokenizer(name)), TorchBackend(model.to(device))

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, list[list[float]]]:
        """Add `praise` to rows with `text`: for each word, the probability that its clause is positive."""
        tokenizer, spans = self._tokenizer, [clause_spans(text) for text in batch["text"]]
        clauses = [text[start:end] for text, own in zip(batch["text"], spans, strict=True) for start, end in own]
        ids = [each.ids[: tokenizer.max_content_length] for each in tokenizer.tokenize(clauses)]
        logits = sequence_logits(self.backend, list(map(tokenizer.with_special_tokens, ids)), tokenizer.pad_id)
        margins = [each[0, self._outputs["positive"]] - each[0, self._outputs["negative"]] for each in logits]
        answers, praise = iter(sigmoid(np.array(margins, dtype=float)).round(4).tolist()), []
        for text, own in zip(batch["text"], spans, strict=True):
            by_clause, ends = [next(answers) for _ in own], [end for _, end in own]
            praise.append([by_clause[bisect_right(ends, start)] for start, _ in word_spans(text)])
        return {"praise": praise}


def clause_spans(text: str) -> list[Span]:
    """Cut a whole text into clauses. A piece too short to hold an opinion stays with its neighbour."""

    def is_long(start: int, end: int) -> bool:
        return len(text[start:end].split()) >= MIN_CLAUSE_WORDS

    cuts = [0]
    for match in _TURN.finditer(text):
        if is_long(cuts[-1], match.end()) and is_long(match.end(), len(text)):
            cuts.append(match.end())
    return list(pairwise([*cuts, len(text)]))
