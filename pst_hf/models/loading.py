"""Loading encoders and trained models, with errors that a user can act on, and saving them."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.utils import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars, httpx
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import logging as transformers_logging

from pst_hf.errors import PSTError, first_line
from pst_hf.models.bilstm import BiLSTMConfig, BiLSTMForTokenClassification
from pst_hf.models.folder import check_holds_model, hub_name
from pst_hf.text.cleaning import EMOJI_RULES, TAG_RULES
from pst_hf.utils.files import read_json, write_json, write_text

# We load a BiLSTM with our own code. For those without this package, saving it copies the code beside the weights.
AutoConfig.register(BiLSTMConfig.model_type, BiLSTMConfig)
AutoModelForTokenClassification.register(BiLSTMConfig, BiLSTMForTokenClassification)
BiLSTMConfig.register_for_auto_class()
BiLSTMForTokenClassification.register_for_auto_class("AutoModelForTokenClassification")

# The one class that both major versions know, and that takes tokenizer.json as it is. In version 5 the others, such
# as BertTokenizer, build a normalizer of their own.
PORTABLE_CLASS = "PreTrainedTokenizerFast"

# A normalizer cannot compute a replacement, so it gets only the commonest entities.
_ENTITIES = {" ": "nbsp|#160", '"': "quot|#0?34", "'": "apos|#0?39|#x27", "’": "rsquo|#8217", "&": "amp|#0?38"}
_RULES = [*TAG_RULES, *((f"&(?:amp;)?(?:{names});", new) for new, names in _ENTITIES.items()), *EMOJI_RULES]
_STEPS: list[dict[str, Any]] = [
    {"type": "Replace", "pattern": {"Regex": pattern}, "content": new} for pattern, new in _RULES
]


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence the load reports and per-tensor progress bars, but not the progress of a download."""
    with ExitStack() as restore:
        restore.callback(transformers_logging.set_verbosity, transformers_logging.get_verbosity())
        transformers_logging.set_verbosity_error()
        if transformers_logging.is_progress_bar_enabled():
            # transformers switches the Hub client's bars together with its own.
            restore_download_bars = disable_progress_bars if are_progress_bars_disabled() else enable_progress_bars
            transformers_logging.disable_progress_bar()
            restore_download_bars()
            restore.callback(restore_download_bars)
            restore.callback(transformers_logging.enable_progress_bar)
        yield


def _from_pretrained(auto_class: Any, name: str | Path, **options: Any) -> Any:
    """Load a config, a tokenizer or a model: quietly, without remote code, and with a plain error."""
    is_folder = Path(name).is_dir()
    if is_folder or not hub_name(str(name)):
        check_holds_model(name)
    # Xet, which carries large files, fails with a RuntimeError.
    broken_download = () if is_folder else (httpx.HTTPError, RuntimeError)
    try:
        with quiet_transformers():
            return auto_class.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError, SafetensorError, *broken_download) as error:
        where = "" if is_folder else ", which is no folder here, from the Hub"
        raise PSTError(f"cannot load the model {name}{where}: {first_line(error)}") from error


def _load_model(auto_class: Any, name: str | Path, **options: Any) -> tuple[PreTrainedModel, set[str]]:
    """Load a model in float32, and return it with the names of the weights that its checkpoint lacks."""
    model, report = _from_pretrained(auto_class, name, dtype=torch.float32, output_loading_info=True, **options)
    return model, report["missing_keys"]


def load_tokenizer(name: str, revision: str | None = None) -> PreTrainedTokenizerBase:
    """Load the encoder's tokenizer, with a `model_max_length` that the encoder can really take."""
    config = _from_pretrained(AutoConfig, name, revision=revision)
    tokenizer = _from_pretrained(AutoTokenizer, name, revision=revision)
    if not tokenizer.is_fast:
        raise PSTError(f"{name} has no fast tokenizer, which character offsets need. Choose another encoder.")
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise PSTError(f"{name} has no tokenizer files (tokenizer.json or a vocabulary).")
    tokenizer.backend_tokenizer.no_truncation()  # MiniLM's file has both built in, at 128
    tokenizer.backend_tokenizer.no_padding()
    positions = getattr(config, "max_position_embeddings", 512) - first_position(config)
    tokenizer.model_max_length = min(tokenizer.model_max_length, positions)
    return tokenizer


def first_position(config: AutoConfig) -> int:
    """Return the first position's id. RoBERTa and its kin number positions from just after the padding id."""
    return config.pad_token_id + 1 if config.model_type in ("roberta", "xlm-roberta", "camembert", "mpnet") else 0


def load_with_new_head(
    name: str, outputs: Sequence[str], seed: int, cached: bool = False, revision: str | None = None
) -> PreTrainedModel:
    """Load the pretrained encoder under a linear layer drawn from `seed`, whatever head the checkpoint has."""
    torch.manual_seed(seed)
    head = {"id2label": dict(enumerate(outputs)), "label2id": {output: index for index, output in enumerate(outputs)}}
    options = {"revision": revision, "local_files_only": cached, "ignore_mismatched_sizes": True}
    model, _ = _load_model(AutoModelForTokenClassification, name, **head, **options)
    for fact in ("reading_question", "question", "polarities"):  # they belonged to the old head
        vars(model.config).pop(fact, None)
    torch.manual_seed(seed)
    torch.nn.init.normal_(model.classifier.weight, std=getattr(model.config, "initializer_range", 0.02))
    torch.nn.init.zeros_(model.classifier.bias)
    return model


def load_language_model(name: str | Path, seed: int) -> tuple[PreTrainedModel, bool]:
    """Load the encoder under its masked-language-model head, and tell whether the checkpoint had one."""
    torch.manual_seed(seed)
    model, missing = _load_model(AutoModelForMaskedLM, name, local_files_only=True)
    return model, not missing


def load_classifier(name: str) -> PreTrainedModel:
    return _load_model(AutoModelForSequenceClassification, name)[0]


def saved_class(name: str) -> str:
    """Return the name of the class that the checkpoint was saved from, if it says."""
    return (_from_pretrained(AutoConfig, name).architectures or [""])[0]


def load_trained(name: str | Path, revision: str | None = None) -> PreTrainedModel:
    model, missing = _load_model(AutoModelForTokenClassification, name, revision=revision)
    if missing:
        raise PSTError(f"{name} is not a trained tagger: it has no {min(missing)}. Train it first.")
    return model


def save_model(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, folder: str | Path) -> None:
    """Save as safetensors and JSON only. `Trainer.save_model` would add a pickle."""
    with quiet_transformers():
        model.save_pretrained(folder)
        save_tokenizer(tokenizer, Path(folder))


def weights_digest(model: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in model.state_dict().items():
        digest.update(name.encode())
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy())
    return digest.hexdigest()[:16]


def save_tokenizer(tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    """Write a copy of the tokenizer that skips markup and emoji by itself, and that transformers 4 can load too."""
    tokenizer.save_pretrained(folder)
    content = read_json(folder / "tokenizer.json")
    content["normalizer"] = _cleaning_normalizer(content)
    write_text(folder / "tokenizer.json", json.dumps(content, ensure_ascii=False))  # indenting takes seconds
    config = read_json(folder / "tokenizer_config.json")
    # The portable class would not know which inputs the model takes.
    config |= {"tokenizer_class": PORTABLE_CLASS, "model_input_names": tokenizer.model_input_names}
    if isinstance(config.get("extra_special_tokens"), list):  # version 4 fails on a list under this name
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    write_json(folder / "tokenizer_config.json", config)


def _cleaning_normalizer(content: dict[str, Any]) -> dict[str, Any]:
    """Build a normalizer that cleans the text, and then does what the one in tokenizer.json's `content` does."""
    # `tokenizers` panics if a normalizer erases one of the added tokens.
    added = [token["content"] for token in content["added_tokens"] if token["normalized"]]
    cleaning = [step for step in _STEPS if not any(re.search(step["pattern"]["Regex"], token) for token in added)]
    normalizer = content["normalizer"]
    own = normalizer.get("normalizers", [normalizer]) if normalizer else []
    return {"type": "Sequence", "normalizers": [*cleaning, *(step for step in own if step not in _STEPS)]}
