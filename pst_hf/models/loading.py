"""Loading encoders and trained models, with errors that a user can act on."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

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

from pst_hf.errors import PSTError
from pst_hf.models.bilstm import BiLSTMConfig, BiLSTMForTokenClassification
from pst_hf.models.tokenizer_files import save_tokenizer

# We load a BiLSTM with our own code. For those without this package, saving it copies the code beside the weights.
AutoConfig.register(BiLSTMConfig.model_type, BiLSTMConfig)
AutoModelForTokenClassification.register(BiLSTMConfig, BiLSTMForTokenClassification)
BiLSTMConfig.register_for_auto_class()
BiLSTMForTokenClassification.register_for_auto_class("AutoModelForTokenClassification")


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence the load reports and per-tensor progress bars, but not the progress of a download."""
    verbosity, had_bars = transformers_logging.get_verbosity(), transformers_logging.is_progress_bar_enabled()
    # transformers switches the Hub client's bars together with its own.
    restore_download_bars = disable_progress_bars if are_progress_bars_disabled() else enable_progress_bars
    transformers_logging.set_verbosity_error()
    if had_bars:
        transformers_logging.disable_progress_bar()
        restore_download_bars()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if had_bars:
            transformers_logging.enable_progress_bar()
            restore_download_bars()


@contextmanager
def _loading(name: str | Path) -> Iterator[None]:
    folder = Path(name)
    if folder.is_dir() and not (folder / "config.json").is_file():
        advice = " Its run is unfinished: the same train command resumes it." if (folder / "run.json").exists() else ""
        raise PSTError(f"{name} holds no model: it has no config.json.{advice}")
    if not folder.is_dir() and not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", str(name)):
        raise PSTError(f"there is no model folder {name}.")
    # Xet, which carries large files, fails with a RuntimeError.
    broken_download = () if folder.is_dir() else (httpx.HTTPError, RuntimeError)
    try:
        with quiet_transformers():
            yield
    except (OSError, ValueError, SafetensorError, *broken_download) as error:
        where = "" if folder.is_dir() else ", which is no folder here, from the Hub"
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise PSTError(f"cannot load the model {name}{where}: {cause}") from error


def load_tokenizer(name: str, revision: str | None = None) -> PreTrainedTokenizerBase:
    """Load the encoder's tokenizer, with a `model_max_length` that the encoder can really take."""
    with _loading(name):
        config = AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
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
    with _loading(name):
        model = AutoModelForTokenClassification.from_pretrained(
            name,
            revision=revision,
            id2label=dict(enumerate(outputs)),
            label2id={output: index for index, output in enumerate(outputs)},
            ignore_mismatched_sizes=True,
            dtype=torch.float32,
            local_files_only=cached,
            trust_remote_code=False,
        )
    for fact in ("reading_question", "question", "polarities"):  # they belonged to the old head
        vars(model.config).pop(fact, None)
    torch.manual_seed(seed)
    torch.nn.init.normal_(model.classifier.weight, std=getattr(model.config, "initializer_range", 0.02))
    torch.nn.init.zeros_(model.classifier.bias)
    return model


def load_language_model(name: str | Path, seed: int) -> tuple[PreTrainedModel, bool]:
    """Load the encoder under its masked-language-model head, and tell whether the checkpoint had one."""
    torch.manual_seed(seed)
    with _loading(name):
        model, report = AutoModelForMaskedLM.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, local_files_only=True, trust_remote_code=False
        )
    return model, not report["missing_keys"]


def load_classifier(name: str) -> PreTrainedModel:
    with _loading(name):
        return AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32, trust_remote_code=False)


def saved_class(name: str) -> str:
    """Return the name of the class that the checkpoint was saved from, if it says."""
    with _loading(name):
        return (AutoConfig.from_pretrained(name, trust_remote_code=False).architectures or [""])[0]


def load_trained(name: str | Path, revision: str | None = None) -> PreTrainedModel:
    with _loading(name):
        model, report = AutoModelForTokenClassification.from_pretrained(
            name, revision=revision, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
    if report["missing_keys"]:
        raise PSTError(f"{name} is not a trained tagger: it has no {min(report['missing_keys'])}. Train it first.")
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
