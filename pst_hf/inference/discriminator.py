"""Asking whether a term is right."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from tokenizers import Encoding

from pst_hf.errors import PSTError
from pst_hf.inference.backends import sequence_logits
from pst_hf.inference.decoding import sigmoid
from pst_hf.inference.windows import WindowedText, WindowTokenizer, reads_token_types
from pst_hf.models.folder import DISCRIMINATOR, RunFolder
from pst_hf.text.spans import Term
from pst_hf.utils import distributed

if TYPE_CHECKING:
    from transformers import PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

ACCEPT_AT = 0.5


def default_question(typed: bool) -> str:
    what = "a term of the type {label}" if typed else "an aspect term"
    return f'Is " {{term}} " {what} in the sentence ?'


class Discriminator:
    """Reads `[CLS] sentence [SEP] question [SEP]` and gives the probability that the term in the question is right.

    The model is a token classifier with one output, read at the first token. That is the paper's linear layer on
    `[CLS]`, in a form that every encoder has and that can be packed. Its config holds the question.
    """

    def __init__(self, model: "PreTrainedModel", tokenizer: "PreTrainedTokenizerBase") -> None:
        from pst_hf.inference.torch_backend import TorchBackend, window_tokenizer

        self._config = model.config
        self._tokenizer = window_tokenizer(tokenizer)
        self._backend = TorchBackend(model)

    @classmethod
    def from_pretrained(cls, model: str | Path, use_cpu: bool = False) -> Self:
        from pst_hf.models.loading import load_tokenizer, load_trained

        if Path(model).name == DISCRIMINATOR and not Path(model).exists() and RunFolder(Path(model).parent).finished:
            raise PSTError(f"the run in {Path(model).parent} trained no discriminator. --method pst_dis trains one.")
        return cls(load_trained(model).to(distributed.device(use_cpu)), load_tokenizer(str(model)))

    def __call__(self, texts: Sequence[str], terms: Sequence[Sequence[Term]]) -> list[list[float]]:
        """Return for each text a probability for each of its terms."""
        asked = [(text, term) for text, text_terms in zip(texts, terms, strict=True) for term in text_terms]
        pairs = encode_questions(self._tokenizer, self._config, asked)
        type_ids = [pair.type_ids for pair in pairs] if reads_token_types(self._config) else []
        logits = sequence_logits(self._backend, [pair.ids for pair in pairs], self._tokenizer.pad_id, type_ids)
        probabilities = iter(sigmoid(np.array([each[0, 0] for each in logits])).tolist())
        return [[next(probabilities) for _ in text_terms] for text_terms in terms]


def encode_questions(
    tokenizer: WindowTokenizer, config: "PretrainedConfig", asked: Sequence[tuple[str, Term]]
) -> list[Encoding]:
    """Encode each text with the question about its term."""
    template, pairs = getattr(config, "question", default_question(typed=False)), []
    for (_, term), windowed in zip(asked, tokenizer.cut([text for text, _ in asked]), strict=True):
        # In one pass, since a term may itself look like a slot.
        question = term["text"].join(part.replace("{label}", term["label"]) for part in template.split("{term}"))
        pairs.append((_context(windowed, term), question))
    return tokenizer.tokenize_pairs(pairs)


def _context(windowed: WindowedText, term: Term) -> str:
    """Return the part of a long text that the tagger read when it found the term."""
    text, _ids, offsets, windows, _sequences = windowed
    if len(windows) < 2:
        return text
    window = next((each for each in windows if offsets[each.keep_end - 1][1] > term["start"]), windows[-1])
    return text[offsets[window.start][0] : offsets[window.end - 1][1]]
