"""The built-in models. Each is shipped as its difference from a pinned revision of an encoder on the Hub.

A model is put together in memory whenever it is loaded, from files whose hashes are checked. So it has no cache of its
own, and nothing in the Hub's cache can change it. recipes/builtin makes the weights.
"""

import filecmp
import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from pst_hf.errors import PSTError
from pst_hf.utils.files import file_hash, replacing

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

logger = logging.getLogger(__name__)

FOLDER = Path(__file__).parent
ENGLISH, MULTILINGUAL = "builtin", "builtin-multilingual"
# The default teacher of a run starts from this one.
TEACHER = "builtin-teacher"
NAMES = (ENGLISH, MULTILINGUAL, TEACHER)
ENCODER_FILES = ("model.safetensors", "tokenizer.json")


def is_builtin(model: str | Path) -> bool:
    """Tell whether this is the name of a built-in model. A model folder of the same name comes first."""
    return str(model) in NAMES and not Path(model, "config.json").is_file()


def weights_file(name: str) -> Path:
    return FOLDER / f"{name}.safetensors"


def card_file(name: str) -> Path:
    return FOLDER / f"{name}.md"


def describe(weights: Path) -> dict[str, Any]:
    """Return a model's `encoder`, its `revision`, the `hashes` of its files, and its `config` and `tokenizer`."""
    try:
        with safe_open(weights, "np") as file:
            return json.loads(file.metadata()["pst_hf"])
    except (OSError, SafetensorError) as error:
        raise PSTError(f"{weights} is missing or damaged. Install pst-hf again.") from error


def load(name: str) -> tuple["PreTrainedModel", "PreTrainedTokenizerBase"]:
    """Load a built-in model and its tokenizer. The first call on a machine downloads the encoder."""
    return assemble(weights_file(name))


def load_encoder(name: str) -> tuple["PreTrainedModel", "PreTrainedTokenizerBase"]:
    """Load a built-in model's encoder as the Hub has it, from the same checked files."""
    model, tokenizer = assemble(weights_file(name), only="classifier")
    return model.base_model, tokenizer


def assemble(shipped: Path, only: str = "") -> tuple["PreTrainedModel", "PreTrainedTokenizerBase"]:
    """Apply a file of shipped weights to its encoder: all of them, or those whose names begin with `only`."""
    from safetensors.torch import load_file
    from tokenizers import Tokenizer
    from transformers import AutoConfig, PreTrainedTokenizerFast
    from transformers.models.auto.modeling_auto import MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING

    from pst_hf.models.loading import quiet_transformers

    facts = describe(shipped)
    config = AutoConfig.for_model(**facts["config"])
    model_class = MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING[type(config)]
    changes = {key: tensor for key, tensor in load_file(shipped).items() if key.startswith(only)}
    with _encoder_file(facts, "model.safetensors") as file:
        weights = _apply(changes, load_file(file), f"{model_class.base_model_prefix}.")
    with _encoder_file(facts, "tokenizer.json") as file:
        tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_truncation()  # MiniLM's file has both built in, at 128
    tokenizer.no_padding()
    with quiet_transformers():
        model = model_class.from_pretrained(None, config=config, state_dict=weights)
        return model, PreTrainedTokenizerFast(tokenizer_object=tokenizer, **facts["tokenizer"])


def export(name: str, folder: str | Path, overwrite: bool = False) -> None:
    """Write a built-in model as a stock one, with its card. A file that differs is replaced only with `overwrite`."""
    from pst_hf.models.loading import save_model

    folder = Path(folder)
    with TemporaryDirectory() as temporary:
        save_model(*load(name), temporary)
        shutil.copyfile(card_file(name), Path(temporary, "README.md"))
        # The config lands last, so that an interrupted export cannot be loaded.
        files = sorted(Path(temporary).iterdir(), key=lambda file: (file.name == "config.json", file.name))
        present = [file for file in files if (folder / file.name).exists()]
        differing = [file for file in present if not filecmp.cmp(file, folder / file.name, shallow=False)]
        if differing and not overwrite:
            names = ", ".join(file.name for file in differing)
            raise PSTError(f"{folder} holds {names}, which the export would replace. Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            if file in differing or file not in present:
                with replacing(folder / file.name) as partial:
                    shutil.copyfile(file, partial)


def _apply(shipped: dict[str, "Tensor"], encoder: dict[str, "Tensor"], prefix: str) -> dict[str, "Tensor"]:
    """Return the model's weights. A shipped tensor is whole, or a change as two factors or as scaled integers."""
    # Copies, since the loaded tensors are views of a file that may be temporary.
    weights = {prefix + name.removeprefix(prefix): tensor.float().clone() for name, tensor in encoder.items()}
    for key, tensor in shipped.items():
        name, _, form = key.partition(":")
        if not form:
            weights[name] = tensor.float()
        elif form == "up":
            # In float64 every machine rounds the product alike.
            weights[name] += (tensor.double() @ shipped[f"{name}:down"].double()).float()
        elif form == "levels":
            weights[name] += tensor.float() * shipped[f"{name}:steps"].float()
    return weights


@contextmanager
def _encoder_file(facts: dict[str, Any], file: str) -> Iterator[Path]:
    """Yield a sound copy of one of the encoder's files: the cached one, or else a new download."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils import httpx

    encoder, revision, wanted = facts["encoder"], facts["revision"], facts["hashes"][file]
    sound = None
    with suppress(OSError, ValueError):
        cached = try_to_load_from_cache(encoder, file, revision=revision)
        sound = Path(cached) if isinstance(cached, str) and file_hash(cached) == wanted else None
    if sound:
        yield sound
        return
    with TemporaryDirectory() as spare_cache:
        for cache in (None, spare_cache):
            try:
                found = hf_hub_download(encoder, file, revision=revision, cache_dir=cache, force_download=True)
                cause = None if file_hash(found) == wanted else "the file that arrived has another hash"
            except (OSError, ValueError, RuntimeError, httpx.HTTPError) as error:  # Xet fails with a RuntimeError
                cause = str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
            if not cause:
                if cache:
                    logger.warning(f"The Hugging Face cache cannot keep {encoder}, so each run downloads it again.")
                yield Path(found)
                return
    raise PSTError(f"the built-in model needs {file} of {encoder}, which cannot be downloaded from the Hub: {cause}")
