"""Finding the terms in texts with a trained model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict

import numpy as np

from pst_hf.data.files.cells import is_missing
from pst_hf.data.files.source import Data, is_frame
from pst_hf.data.files.table import shown
from pst_hf.errors import PSTError
from pst_hf.inference.backends import BACKENDS, Backend, sequence_logits
from pst_hf.inference.decoding import decode_clauses, task_for
from pst_hf.inference.onnx_backend import GRAPHS, find_graph, load_graph
from pst_hf.inference.windows import WindowedText, WindowTokenizer
from pst_hf.models import builtin
from pst_hf.text.spans import Clause, Span, Term
from pst_hf.text.tags import tags_among
from pst_hf.utils import distributed

if TYPE_CHECKING:
    from pandas import DataFrame
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

# Enough texts for sorting by length to leave little padding, and few enough to keep their tokens in memory.
CHUNK_TEXTS = 2048


@dataclass(frozen=True)
class Prediction:
    """A text's terms, and the logits of its tokens (special tokens aside) with their character offsets."""

    terms: list[Term]
    offsets: list[Span]
    logits: np.ndarray
    # It has no columns unless the model finds clauses.
    clause_logits: np.ndarray


class Reading(TypedDict):
    """All that a model finds in one text."""

    terms: list[Term]
    clauses: list[Clause]


class Extractor:
    """Finds terms in texts of any length. Build one with `from_pretrained` or `from_model`.

    >>> Extractor.from_pretrained("out/laptops")(["The battery life is short."])
    [[{'start': 4, 'end': 16, 'text': 'battery life', 'label': 'ASPECT', 'score': 0.99}]]
    """

    def __init__(self, tokenizer: WindowTokenizer, backend: Backend, config: Any) -> None:
        self.tokenizer, self.backend = tokenizer, backend
        self._outputs = [config.id2label[index] for index in range(len(config.id2label))]
        self.tag_names = tags_among(self._outputs)
        self.task = task_for(self.tag_names, getattr(config, "polarities", ()))
        # Whether `read` gives clauses. The built-in models find them, and a run's model does not.
        self.finds_clauses = self.tag_names != self._outputs
        self.name_or_path: str | None = None

    @classmethod
    def from_pretrained(
        cls,
        model: str | Path,
        backend: str = "auto",
        use_cpu: bool = False,
        *,
        num_threads: int | None = None,
        revision: str | None = None,
    ) -> Self:
        """Load a finished model: `builtin`, `builtin-multilingual`, a folder, or a name on the Hub.

        Args:
            backend: `torch`, `onnx` or `onnx-int8`. `auto` takes a GPU if there is one, else the float ONNX graph if
                it is current, else torch on the CPU.
            use_cpu: Use the CPU even if there is an accelerator.
            num_threads: The CPU threads of this extractor alone. By default torch's setting, or for ONNX all cores.
            revision: A branch, tag or commit of a model on the Hub.
        """
        if backend not in BACKENDS:
            raise PSTError(f"backend must be one of {', '.join(BACKENDS)}, not {backend!r}.")
        if num_threads is not None and num_threads < 1:
            raise PSTError(f"num_threads must be at least 1, not {num_threads}.")
        if revision and (Path(model).is_dir() or builtin.is_builtin(model)):
            raise PSTError(f"{model} is on this machine, and only a model on the Hub has a revision.")
        if builtin.is_builtin(model) and backend in GRAPHS:
            raise PSTError(f"the backend {backend} needs the graphs that `pst-hf export {model} --output_dir` writes.")
        if graph := find_graph(model, backend, use_cpu, revision):
            extractor = cls(*load_graph(graph, num_threads))
        else:
            from pst_hf.models.loading import load_tokenizer, load_trained

            if builtin.is_builtin(model):
                tagger, tokenizer = builtin.load(str(model))
            else:
                tokenizer, tagger = load_tokenizer(str(model), revision), load_trained(model, revision)
            extractor = cls.from_model(tagger.to(distributed.device(use_cpu)), tokenizer, num_threads=num_threads)
        extractor.name_or_path = str(model)
        return extractor

    @classmethod
    def from_model(
        cls, model: "PreTrainedModel", tokenizer: "PreTrainedTokenizerBase", *, num_threads: int | None = None
    ) -> Self:
        """Wrap a token-classification model that is in memory, on the device where it is."""
        from pst_hf.inference.torch_backend import TorchBackend, window_tokenizer

        return cls(window_tokenizer(tokenizer, model.config), TorchBackend(model, num_threads), model.config)

    @property
    def fingerprint(self) -> str:
        """A string that changes when the weights or the backend do."""
        return self.backend.fingerprint

    def __call__(self, texts: Iterable[str | None]) -> list[list[Term]]:
        """Return one list of terms for each text. A missing text has none."""
        return [prediction.terms for _, prediction in self._in_chunks(texts)]

    def read(self, texts: Iterable[str | None]) -> list[Reading]:
        """Return the `terms` and the `clauses` of each text, from one pass of the model.

        A clause has `start`, `end`, a `polarity` (`positive`, `negative`, `neutral` or `request`) and its `score`. It
        is `general` if it does not say what is good or wrong.
        """
        readings: list[Reading] = []
        for text, found in self._in_chunks(texts):
            terms = [(term["start"], term["end"]) for term in found.terms]
            clauses = decode_clauses(text, found.offsets, found.clause_logits, terms) if self.finds_clauses else []
            readings.append({"terms": found.terms, "clauses": clauses})
        return readings

    def _in_chunks(self, texts: Iterable[str | None]) -> Iterator[tuple[str, Prediction]]:
        remaining = _as_texts(texts)
        while chunk := list(islice(remaining, CHUNK_TEXTS)):
            yield from zip(chunk, self.predict(chunk), strict=True)

    def extract(self, data: Data, text_column: str | Sequence[str] | None = None) -> "DataFrame":
        """Return a DataFrame with a row for each term, beside the index and the columns of the term's review.

        The new columns are `term`, `start`, `end`, `label` and `score`, and for a model with polarities `polarity`
        and `polarity_score`. A review without terms keeps one row, in which they are missing. The result's
        `attrs["text_column"]` names the column that `start` and `end` point into.

        Args:
            data: A DataFrame, a `datasets.Dataset`, or the path of a file that `pst-hf extract` reads.
            text_column: The column of the text, if it cannot be told. Several are joined into a new column.
        """
        from pst_hf.inference.term_table import term_table

        return term_table(data, text_column, self, has_polarities=bool(self.task.polarities))

    def predict(self, texts: Sequence[str | None]) -> list[Prediction]:
        """Return the terms of each text together with the logits behind them."""
        windowed = self.tokenizer.cut(list(_as_texts(texts)))
        return self.join_windows(windowed, self.window_logits([ids for each in windowed for ids in each.sequences]))

    # The last two steps of `predict`. The service runs them apart, so that requests can share the first.

    def window_logits(self, sequences: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """Run the model on sequences, which may come from any texts."""
        type_ids = list(map(self.tokenizer.token_types, sequences)) if self.tokenizer.has_token_types else []
        return sequence_logits(self.backend, sequences, self.tokenizer.pad_id, type_ids)

    def join_windows(self, windowed: Sequence[WindowedText], window_logits: Iterable[np.ndarray]) -> list[Prediction]:
        """Decode the texts' terms from the logits of all their sequences, in order."""
        remaining, predictions = iter(window_logits), []
        for text, _ids, offsets, windows, _sequences in windowed:
            logits = np.empty((len(offsets), len(self._outputs)), dtype=np.float32)
            for start, _end, keep_start, keep_end in windows:
                shift = len(self.tokenizer.prefix) - start
                logits[keep_start:keep_end] = next(remaining)[keep_start + shift : keep_end + shift]
            tags, clauses = np.hsplit(logits, [len(self.tag_names)])
            predictions.append(Prediction(self.task.find_terms(text, offsets, tags), offsets, tags, clauses))
        return predictions


def _as_texts(texts: Any) -> Iterator[str]:
    """Refuse what could be iterated by mistake: a string gives its letters, and a table its column names."""
    if isinstance(texts, str):
        raise TypeError("pass a list of texts, not one string: extractor([text])[0]")
    if is_frame(texts) or is_frame(texts, "polars") or isinstance(texts, Mapping) or hasattr(texts, "column_names"):
        raise TypeError("pass a list of texts or one column. For a whole table, call extractor.extract(table)")
    return map(_as_text, texts)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, Real):  # as a spreadsheet gives a review that is only a number
        return str(value)
    raise TypeError(f"a text must be a string, not {shown(value)}")
