"""Writing a trained stage as the small file that `pst_hf.models.builtin` applies to its encoder."""

import json
from pathlib import Path
from typing import NamedTuple

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from transformers import AutoConfig

from builtin.passages import BEGIN, CLAUSE, INSIDE, OUTPUTS, OUTSIDE, POLARITY
from builtin.training import Encoder, load
from pst_hf.inference.decoding import OFFSET
from pst_hf.models.builtin import ENCODER_FILES
from pst_hf.models.loading import load_tokenizer
from pst_hf.text.spans import ASPECT, POLARITIES
from pst_hf.text.tags import CLAUSE_OUTPUTS, TagScheme
from pst_hf.utils.files import file_hash

TAGS = TagScheme.for_labels([ASPECT], POLARITIES).names


class Tuning(NamedTuple):
    """What is chosen after training, on training splits."""

    # These are added to the logits of a word being no term, and of a term being negative, neutral and positive.
    outside_bias: float = 0
    polarity_biases: tuple[float, float, float] = (0, 0, 0)
    # The most tokens that the stock pipeline reads at once, if fewer than the encoder takes.
    window: int | None = None


UNTUNED = Tuning()


def ship(encoder: Encoder, stage: Path, output: Path, tuning: Tuning = UNTUNED) -> None:
    trained = load_file(stage / "trained.safetensors")
    trained["classifier.bias"][OUTSIDE] += tuning.outside_bias
    trained["classifier.bias"][POLARITY] += torch.tensor(tuning.polarity_biases)
    tensors = _stock_head(trained.pop("classifier.weight"), trained.pop("classifier.bias"))
    original = load(encoder)[0].state_dict()
    for name, weight in trained.items():
        layer, _, part = name.rpartition(".")
        if part in ("up", "down"):
            tensors[f"{layer}.weight:{part}"] = weight.half()
        elif weight.ndim == 2:
            change = weight - original[name]
            steps = change.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / 127
            tensors |= {f"{name}:levels": (change / steps).round().to(torch.int8), f"{name}:steps": steps}
        else:
            tensors[name] = weight
    save_file(tensors, output, metadata={"pst_hf": json.dumps(_facts(encoder, tuning.window), sort_keys=True)})


def _stock_head(weight: torch.Tensor, bias: torch.Tensor) -> dict[str, torch.Tensor]:
    """Make a row for each tag, as the sum of its boundary's and its polarity's, and keep the rows for clauses."""
    unit = torch.eye(OUTPUTS)
    terms = [unit[boundary] + polarity for polarity in unit[POLARITY] for boundary in (BEGIN, INSIDE)]
    rows = torch.stack([unit[OUTSIDE], *terms, *unit[CLAUSE.start :]])
    offsets = torch.tensor([0.0] * len(TAGS) + [OFFSET] * len(CLAUSE_OUTPUTS))
    return {"classifier.weight": rows @ weight, "classifier.bias": rows @ bias - offsets}


def _facts(encoder: Encoder, window: int | None) -> dict[str, object]:
    outputs = [*TAGS, *CLAUSE_OUTPUTS]
    config = AutoConfig.from_pretrained(encoder.name, revision=encoder.revision).to_diff_dict()
    for name in ("architectures", "transformers_version"):
        config.pop(name, None)
    config |= {
        "id2label": dict(enumerate(outputs)),
        "label2id": {output: index for index, output in enumerate(outputs)},
        "polarities": POLARITIES,
    }
    tokenizer = load_tokenizer(encoder.name, encoder.revision)
    longest = window or tokenizer.model_max_length
    settings = {"model_max_length": longest, "model_input_names": tokenizer.model_input_names}
    return {
        "encoder": encoder.name,
        "revision": encoder.revision,
        "hashes": {
            file: file_hash(hf_hub_download(encoder.name, file, revision=encoder.revision)) for file in ENCODER_FILES
        },
        "config": config,
        "tokenizer": settings | tokenizer.special_tokens_map,
    }
