"""Asking a pretrained sentiment classifier about each clause of a text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from pst_hf.data.files.cells import polarity_of
from pst_hf.errors import PSTError
from pst_hf.inference.backends import sequence_logits
from pst_hf.inference.decoding import sigmoid
from pst_hf.inference.torch_backend import TorchBackend, window_tokenizer
from pst_hf.models.loading import load_classifier, load_tokenizer
from pst_hf.text.sentences import clause_spans
from pst_hf.text.spans import word_spans
from pst_hf.text.tags import word_of_each_token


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
        """Add `positive_probability` to rows with `text`: for each word, that of its clause."""
        tokenizer, spans = self._tokenizer, [clause_spans(text) or [(0, len(text))] for text in batch["text"]]
        clauses = [text[start:end] for text, own in zip(batch["text"], spans, strict=True) for start, end in own]
        logits = sequence_logits(self.backend, tokenizer.beginnings(clauses), tokenizer.pad_id)
        margins = [each[0, self._outputs["positive"]] - each[0, self._outputs["negative"]] for each in logits]
        answers, column = iter(sigmoid(np.array(margins, dtype=float)).round(4).tolist()), []
        for text, own in zip(batch["text"], spans, strict=True):
            by_clause = [next(answers) for _ in own]
            column.append([by_clause[clause] for clause in word_of_each_token(own, word_spans(text))])
        return {"positive_probability": column}
