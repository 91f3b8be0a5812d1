"""The built-in models. Each is shipped as its difference from a pinned revision of an encoder on the Hub.

A model is put together in memory whenever it is loaded, from files whose hashes are checked. So it has no cache of its
own, and nothing in the Hub's cache can change it. recipes/builtin makes the weights.
"""

import filecmp
import json
import logging
import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from pst_hf.errors import PSTError, first_line
from pst_hf.models.folder import CARD, MODEL_CONFIG, TOKENIZER, WEIGHTS
from pst_hf.utils.files import file_hash, replacing

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

logger = logging.getLogger(__name__)

FOLDER = Path(__file__).parent
ENGLISH, MULTILINGUAL = "builtin", "builtin-multilingual"
# The default teacher of a run starts from this one.
TEACHER = "builtin-teacher"
NAMES = (ENGLISH, MULTILINGUAL, TEACHER)
ENCODER_FILES = (WEIGHTS, TOKENIZER)
# One folder for the whole process, which is removed at its exit.
_spare_cache = cache(TemporaryDirectory)


def is_builtin(model: str | Path) -> bool:
    """Tell whether this is the name of a built-in model. A model folder of the same name comes first."""
    return str(model) in NAMES and not Path(model, MODEL_CONFIG).is_file()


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
    return assemble(weights_file(name), encoder_only=True)


def assemble(shipped: Path, encoder_only: bool = False) -> tuple["PreTrainedModel", "PreTrainedTokenizerBase"]:
    """Apply a file of shipped weights to its encoder. Each tensor is whole, or a change in one of two short forms."""
    from safetensors.torch import load_file
    from transformers import MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING, MODEL_MAPPING, AutoConfig

    from pst_hf.models.loading import quiet_transformers

    facts = describe(shipped)
    config = AutoConfig.for_model(**facts["config"])
    model_class = (MODEL_MAPPING if encoder_only else MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING)[type(config)]
    prefix, encoder = f"{model_class.base_model_prefix}.", load_file(_encoder_file(facts, WEIGHTS))
    # Copies, since the loaded tensors are views of the file.
    weights = {prefix + name.removeprefix(prefix): tensor.float().clone() for name, tensor in encoder.items()}
    changes = {} if encoder_only else load_file(shipped)
    for key, tensor in changes.items():
        name, _, form = key.partition(":")
        if not form:
            weights[name] = tensor.float()
        elif form == "up":  # two factors, whose product every machine rounds alike in float64
            weights[name] += (tensor.double() @ changes[f"{name}:down"].double()).float()
        elif form == "levels":  # scaled integers
            weights[name] += tensor.float() * changes[f"{name}:steps"].float()
    options = {"add_pooling_layer": False} if encoder_only else {}
    with quiet_transformers():
        model = model_class.from_pretrained(None, config=config, state_dict=weights, **options)
        return model, _tokenizer(_encoder_file(facts, TOKENIZER), json.dumps(facts["tokenizer"]))


def export(name: str, folder: str | Path, overwrite: bool = False) -> None:
    """Write a built-in model as a stock one, with its card. A file that differs is replaced only with `overwrite`."""
    from pst_hf.models.loading import save_model

    with TemporaryDirectory() as scratch:
        save_model(*load(name), scratch)
        shutil.copyfile(card_file(name), Path(scratch, CARD))
        files = [file.name for file in Path(scratch).iterdir()]
        new = sorted(set(files).difference(filecmp.cmpfiles(scratch, folder, files, shallow=False)[0]))
        if not overwrite and (taken := [file for file in new if Path(folder, file).exists()]):
            raise PSTError(f"{folder} holds {', '.join(taken)}, which the export would replace. Choose another one.")
        Path(folder).mkdir(parents=True, exist_ok=True)
        # The config lands last, so that an interrupted export cannot be loaded.
        for file in sorted(new, key=lambda file: file == MODEL_CONFIG):
            with replacing(Path(folder, file)) as partial:
                shutil.copyfile(Path(scratch, file), partial)


@cache  # Building the multilingual one takes seconds.
def _tokenizer(file: Path, settings: str) -> "PreTrainedTokenizerBase":
    from tokenizers import Tokenizer
    from transformers import PreTrainedTokenizerFast

    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_truncation()  # MiniLM's file has both built in, at 128
    tokenizer.no_padding()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **json.loads(settings))


def _encoder_file(facts: dict[str, Any], file: str) -> Path:
    """Return a sound copy of one of the encoder's files: the cached one, or else a new download."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import httpx

    encoder, revision = facts["encoder"], facts["revision"]
    for source in ("cache", "download", "download elsewhere"):
        how: Any = {"local_files_only": True} if source == "cache" else {"force_download": True}
        try:
            cache_dir = _spare_cache().name if source == "download elsewhere" else None
            found = Path(hf_hub_download(encoder, file, revision=revision, cache_dir=cache_dir, **how))
            if _hash(found, found.stat().st_mtime_ns) == facts["hashes"][file]:
                if cache_dir:
                    logger.warning(f"The Hugging Face cache cannot keep {encoder}, so each run downloads it again.")
                return found
            cause = "the file that arrived has another hash"
        except (OSError, ValueError, RuntimeError, httpx.HTTPError) as error:  # Xet fails with a RuntimeError
            cause = first_line(error.__cause__ or error)
    raise PSTError(f"the built-in model needs {file} of {encoder}, which cannot be downloaded from the Hub: {cause}")


@cache  # A file is hashed again only if it has been modified.
def _hash(file: Path, modified: int) -> str:
    return file_hash(file)
