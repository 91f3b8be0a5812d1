"""Turning terms and clauses into vectors whose cosines say how close their meanings are."""

import copy
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from scipy.special import expit

from pst_hf.data.reviews import Reviews
from pst_hf.inference.backends import sequence_logits
from pst_hf.inference.model_files import find_file
from pst_hf.inference.torch_backend import TorchBackend, window_tokenizer
from pst_hf.insights.cache import Cache
from pst_hf.insights.reading import is_in_english
from pst_hf.insights.remarks import Meaning
from pst_hf.insights.settings import Settings
from pst_hf.insights.vectors import unit
from pst_hf.models import builtin
from pst_hf.models.loading import load_classifier, load_tokenizer, weights_digest
from pst_hf.utils import distributed
from pst_hf.utils.files import digest, file_hash, read_json

ENGLISH_EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDINGS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Taken from the built-in models' pinned files, these need no second download, and no request to the Hub.
BUILTIN_ENCODERS = {ENGLISH_EMBEDDINGS: builtin.ENGLISH, MULTILINGUAL_EMBEDDINGS: builtin.MULTILINGUAL}

# A clause that runs on for longer is about too many things for its end to matter.
MAX_TOKENS = 32
# Texts that have nothing in common, and about their mean cosine in the default model. All thresholds assume that one.
_UNRELATED = (
    "battery", "waiter", "refund", "parking", "plot", "dentist", "sleeve", "password", "shampoo", "seat", "homework",
    "salary", "the soup was cold", "it crashes when I log in", "our flight left three hours late",
    "the zip broke after a week", "great value for money", "nobody answers the phone", "please add a dark mode",
    "the room smelled of smoke", "I love the ending", "my parcel never came", "the nurse was kind",
    "the brakes squeak",
)  # fmt: skip
USUAL_COSINE = 0.15
# With a model of the user's, the reader alone tells which clauses make a point.
UNKNOWN_CHANCE = 0.75
# Tuning draws a point's clauses together. A plain model's vectors get this common part, so that the thresholds fit.
PLAIN_COMMON_PART = 0.4


def tuning_file(name: str) -> Path:
    """Give the file of low-rank changes by which a default model tells a clause's point. recipes/faults makes it."""
    return Path(__file__).with_name("weights") / f"{name.replace('/', '--')}.safetensors"


class Embedder:
    """A model in the format of Sentence Transformers, with its own pooling and prompt. It embeds each text once."""

    def __init__(self, name: str, device: torch.device, num_threads: int | None, cache: Cache) -> None:
        self.name, self._cache, self._num_threads = name, cache, num_threads
        if name in BUILTIN_ENCODERS:
            encoder, tokenizer = builtin.load_encoder(BUILTIN_ENCODERS[name])
            self._pooling, self._prompt = "mean", ""
        else:
            tokenizer, encoder = load_tokenizer(name), load_classifier(name).base_model
            self._pooling, self._prompt = _pooling(name), _prompt(name)
        self._encoder, self._tokenizer = encoder.to(device), window_tokenizer(tokenizer)
        self._key = digest([weights_digest(encoder), self._pooling, self._prompt, MAX_TOKENS])
        self._known: dict[str, bytes] = {}
        self._shift = np.zeros(encoder.config.hidden_size, dtype=np.float32)
        # Models such as E5 give all texts a large common part, and so cosines over 0.7. That part is taken off.
        unrelated = self(_UNRELATED)
        cosine = (unrelated @ unrelated.T)[np.triu_indices(len(unrelated), 1)].mean()
        if cosine > 2 * USUAL_COSINE:
            kept = np.sqrt(USUAL_COSINE * max(0, 1 - cosine) / (cosine * (1 - USUAL_COSINE)))
            self._shift += (1 - kept) * unrelated.mean(axis=0)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Return a vector of length 1 for each text."""
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            self._known.update(zip(new, self._outputs(self._encoder, self._key, new), strict=True))
        return unit(self._as_rows(map(self._known.__getitem__, texts)) - self._shift)

    def meanings(self, gists: Sequence[str]) -> list[Meaning]:
        """Read clauses for their points. A plain embedding goes by the setting more than by what went wrong."""
        if self.name not in BUILTIN_ENCODERS:
            lifted = unit(np.pad(self(gists), ((0, 0), (0, 1)), constant_values=PLAIN_COMMON_PART))
            return [Meaning(vector, UNKNOWN_CHANCE) for vector in lifted]
        file = tuning_file(self.name)
        changes = {key: tensor.double() for key, tensor in load_file(file).items()}
        # The word embeddings, which are most of the weights, are shared.
        tuned = copy.deepcopy(self._encoder, {id(self._encoder.embeddings): self._encoder.embeddings})
        for layer in (key.removesuffix(".up") for key in changes if key.endswith(".up")):
            weight = tuned.get_submodule(layer).weight.data
            weight += (changes[f"{layer}.up"] @ changes[f"{layer}.down"]).to(weight)
        vectors = self._as_rows(self._outputs(tuned, digest([self._key, file_hash(file)]), gists))
        chances, plainness = expit(vectors @ changes["head.weight"].numpy().T + changes["head.bias"].numpy()).T
        return list(map(Meaning, vectors, chances, plainness))

    def _as_rows(self, outputs: Iterable[bytes]) -> np.ndarray:
        return np.frombuffer(b"".join(outputs), np.float16).reshape(-1, len(self._shift)).astype(np.float32)

    def _outputs(self, encoder: Any, key: str, texts: Sequence[str]) -> list[bytes]:
        backend = TorchBackend(_Pooled(encoder, self._pooling), self._num_threads)
        return self._cache.outputs(key, texts, partial(self._embed, backend), "Comparing")

    def _embed(self, backend: TorchBackend, texts: list[str]) -> list[bytes]:
        tokenizer = self._tokenizer
        limit = MAX_TOKENS + len(tokenizer.tokenize([self._prompt])[0].ids)
        tokens = tokenizer.tokenize([self._prompt + text for text in texts])
        ids = [tokenizer.with_special_tokens(each.ids[:limit]) for each in tokens]
        vectors = unit(np.concatenate(sequence_logits(backend, ids, tokenizer.pad_id)))
        return [vector.tobytes() for vector in vectors.astype(np.float16)]


def load_embedder(data: Reviews, settings: Settings, earlier: str | None, cache: Cache) -> Embedder:
    """Load the model that the user names, or that an `earlier` analysis used, or else the one for the languages."""
    usual = ENGLISH_EMBEDDINGS if is_in_english(data) else MULTILINGUAL_EMBEDDINGS
    device = distributed.device(settings.use_cpu)
    return Embedder(settings.embedding_model or earlier or usual, device, settings.num_threads, cache)


class _Pooled(torch.nn.Module):
    """An encoder that gives one vector for each text, in the place of a sequence classifier's logits."""

    def __init__(self, encoder: Any, pooling: str) -> None:
        super().__init__()
        self.encoder, self.config, self.device, self._pooling = encoder, encoder.config, encoder.device, pooling

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> SimpleNamespace:
        states = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        mask = attention_mask[..., None]
        if self._pooling == "max":
            return SimpleNamespace(logits=states.masked_fill(mask == 0, -torch.inf).amax(dim=1))
        positions = mask.cumsum(dim=1) * mask
        weights = {"cls": positions == 1, "lasttoken": positions == mask.sum(1, True), "weightedmean": positions}
        return SimpleNamespace(logits=(states * weights.get(self._pooling, mask)).sum(dim=1))


def _settings(name: str, file: str) -> Any:
    return read_json(path) if (path := find_file(name, file)) else {}


def _pooling(name: str) -> str:
    """Read how the model joins its tokens' vectors. A plain encoder says nothing, and gets their mean."""
    folders = [module["path"] for module in _settings(name, "modules.json") if module["type"].endswith("Pooling")]
    config = _settings(name, f"{folders[0]}/config.json") if folders else {}
    chosen = [key.split("_")[2] for key, is_on in config.items() if key.startswith("pooling_mode_") and is_on]
    mode = config.get("pooling_mode") or chosen or "mean"
    return mode if isinstance(mode, str) else mode[0]


def _prompt(name: str) -> str:
    """Read what the model wants before texts that are compared with each other. E5 says so only in its card."""
    config = _settings(name, "config_sentence_transformers.json")
    prompts = {key.lower(): prompt for key, prompt in (config.get("prompts") or {}).items()}
    wanted = ("clustering", "sts", str(config.get("default_prompt_name")).lower())
    usual = "query: " if re.search(r"(?i)\be5-(small|base|large)(?!-instruct)", name) else ""
    return next(filter(None, map(prompts.get, wanted)), usual)
