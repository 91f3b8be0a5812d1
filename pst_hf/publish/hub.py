"""Getting a finished model onto the Hub: completing its card's metadata, and uploading it in one commit."""

import logging
import os
import shlex
import subprocess
from contextlib import suppress
from json import JSONDecodeError
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard, ModelInfo, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import httpx, validate_repo_id

from pst_hf.config import PSTConfig
from pst_hf.errors import DataError, PSTError
from pst_hf.inference.onnx_backend import GRAPHS, is_current
from pst_hf.models import builtin
from pst_hf.models.folder import CARD, MODEL_CONFIG, check_holds_model, model_files
from pst_hf.utils.files import write_text

logger = logging.getLogger(__name__)

# On disk, a card's snippet loads the current folder, so that the card holds no local path.
LOCAL_MODEL_ARGUMENT = 'model="."'
# The client refuses a card with a ValueError, and Xet, which uploads large files, fails with a RuntimeError.
_HUB_ERRORS = (httpx.HTTPError, OSError, ValueError, RuntimeError)
_ADVICE = {
    401: "the Hub does not accept the token (401). Log in again with `hf auth login`",
    403: "the token may not write to this repository (403). Check the owner's name, and that it is a write token",
    429: "the Hub is limiting requests (429). Wait a few minutes",
}


def check_can_push(repo_id: str, private: bool) -> None:
    """Check before training what would refuse the push after it. An unreachable Hub is no reason to stop yet."""
    api = _client(repo_id)
    if private:
        with suppress(*_HUB_ERRORS):
            full_name = repo_id if "/" in repo_id else api.get_full_repo_name(repo_id)
            _check_is_private(api.model_info(full_name, timeout=10))


def push(
    model: str | Path, repo_id: str, *, private: bool, token: str | None = None, config: PSTConfig | None = None
) -> str:
    """Upload a folder's or a built-in model, with what `config` adds to its card. Return the repository's URL."""
    api, config = _client(repo_id, token), config or PSTConfig()
    try:
        if not builtin.is_builtin(model):
            return _upload(api, Path(model), repo_id, private, config)
        with TemporaryDirectory() as scratch:
            builtin.export(str(model), scratch)
            return _upload(api, Path(scratch), repo_id, private, config)
    except _HUB_ERRORS as error:
        again = ["pst-hf", "push", str(model), repo_id, *([] if private else ["--hub_private_repo", "false"])]
        again += ["--license", config.license] if config.license else []
        again += ["--widget_examples", *config.widget_examples] if config.widget_examples else []
        command = subprocess.list2cmdline(again) if os.name == "nt" else shlex.join(again)
        cause = _cause(error).replace(str(api.token), "[token]")
        # Not chained: the client's own error may quote the request's headers.
        raise PSTError(f"the upload failed: {cause}.\nThe model is unchanged. To try again:\n{command}") from None


def update_card(folder: Path, config: PSTConfig) -> ModelCard:
    """Set the licence and the widget's examples in the card's metadata, if `config` has any. Return the card."""
    path = folder / CARD
    if not path.is_file():
        raise DataError(str(path), "the model card is missing. Repeat the train or export command to regenerate it")
    try:
        card = ModelCard.load(path)
    except UnicodeError as error:
        raise DataError(str(path), "the model card is not in UTF-8. Save it as UTF-8") from error
    except (ValueError, yaml.YAMLError) as error:
        raise DataError(str(path), f"cannot read the model card: {' '.join(str(error).split())}") from error
    for name, value in {"license": config.license, "widget": [{"text": t} for t in config.widget_examples]}.items():
        if value and card.data.get(name) != value:
            card.data[name] = value
            write_text(path, str(card))
            logger.info(f"Set the {name} in {path}.")
    return card


def _client(repo_id: str, token: str | None = None) -> HfApi:
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise PSTError(f"cannot push to a repository named {repo_id!r}: {error}") from error
    if not (token := token or get_token()):
        raise PSTError("pushing to the Hub needs a token. Log in with `hf auth login`, or set HF_TOKEN.")
    return HfApi(token=token, library_name="pst-hf")


def _upload(api: HfApi, folder: Path, repo_id: str, private: bool, config: PSTConfig) -> str:
    names, card = _files_to_upload(folder), update_card(folder, config)
    url = api.create_repo(repo_id, private=private, exist_ok=True)  # An existing one keeps its visibility.
    before = api.model_info(url.repo_id)
    if private:
        _check_is_private(before)
    # An earlier model's graphs would otherwise be loaded in place of these weights.
    stale = {file.rfilename for file in before.siblings or []}.intersection(GRAPHS.values()).difference(names)
    operations: list[CommitOperationAdd | CommitOperationDelete] = [
        CommitOperationAdd(CARD, str(card).replace(LOCAL_MODEL_ARGUMENT, f'model="{url.repo_id}"').encode()),
        *(CommitOperationAdd(name, folder / name) for name in names),
        *(CommitOperationDelete(name) for name in sorted(stale)),
    ]
    api.create_commit(url.repo_id, operations, commit_message="Upload the model with pst-hf")
    logger.info(f"Pushed {', '.join([*names, CARD])} to {url}, which is {'private' if before.private else 'public'}.")
    if stale:
        logger.info(f"Removed an earlier model's {' and '.join(sorted(stale))} from it.")
    if not card.data.get("license"):
        logger.warning("The card names no licence. Add one with --license if others are to use the model.")
    return str(url)


def _files_to_upload(folder: Path) -> list[str]:
    """List the files by name, because the rest of a run's folder holds the user's sentences and paths."""
    check_holds_model(folder)
    names = model_files("bilstm" if b'"pst-bilstm"' in (folder / MODEL_CONFIG).read_bytes() else "tagger")
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise PSTError(f"the model in {folder} has lost its {', '.join(missing)}.")
    for name in GRAPHS.values():
        if is_current(folder / name):
            names.append(name)
        elif (folder / name).exists():
            logger.warning(f"Leaving out {name}, made from other weights. `pst-hf export` makes a new one.")
    return names


def _check_is_private(repository: ModelInfo) -> None:
    if not repository.private:
        raise PSTError(
            f"{repository.id} is public, and this push is private, so nothing was uploaded. Choose another name, make "
            "the repository private, or publish the model with --hub_private_repo false."
        )


def _cause(error: BaseException) -> str:
    if isinstance(error, RuntimeError) and error.__cause__:  # the client says only which large file failed
        return _cause(error.__cause__)
    said = " ".join(str(error).split()).rstrip(".")
    if isinstance(error, HfHubHTTPError):
        status = error.response.status_code
        return _ADVICE.get(status) or f"the Hub answered {status} ({error.server_message or said})"
    if isinstance(error, JSONDecodeError):
        return "the Hub's answer was not JSON, as happens when it is overloaded or a proxy answers in its place"
    if isinstance(error, httpx.TransportError):
        return f"the connection to the Hub failed ({said or type(error).__name__})"
    return said
