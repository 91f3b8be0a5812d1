"""Uploading a finished model to the Hub, in one commit."""

import logging
import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from json import JSONDecodeError
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelInfo, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import httpx, validate_repo_id

from pst_hf.errors import PSTError
from pst_hf.inference.onnx_backend import GRAPHS, is_current
from pst_hf.models import builtin
from pst_hf.models.folder import CARD, MODEL_CONFIG, RunFolder, model_files
from pst_hf.publish.card_changes import LOCAL_MODEL_ARGUMENT, read_card, update_card

logger = logging.getLogger(__name__)

# The client refuses a card with a ValueError, and Xet, which uploads large files, fails with a RuntimeError.
_HUB_ERRORS = (httpx.HTTPError, OSError, ValueError, RuntimeError)
_ADVICE = {
    401: "the Hub does not accept the token (401). Log in again with `hf auth login`",
    403: "the token may not write to this repository (403). Check the owner's name, and that it is a write token",
    429: "the Hub is limiting requests (429). Wait a few minutes",
}


def check_can_push(repo_id: str, private: bool) -> None:
    """Check before training what would refuse the push after it. An unreachable Hub is no reason to stop yet."""
    _check_name(repo_id)
    _check_token(get_token())
    if private:
        with suppress(*_HUB_ERRORS):
            api = HfApi(library_name="pst-hf")
            _check_is_private(
                api.model_info(repo_id if "/" in repo_id else api.get_full_repo_name(repo_id), timeout=10)
            )


def check_finished(folder: Path) -> None:
    if (folder / MODEL_CONFIG).is_file():
        return
    if RunFolder(folder).started:
        raise PSTError(f"the run in {folder} is unfinished. The same train command resumes it.")
    raise PSTError(f"{folder} is not a model's folder: it has no {MODEL_CONFIG}.")


def push(
    model: str | Path,
    repo_id: str,
    *,
    private: bool = True,
    token: str | None = None,
    license: str | None = None,
    widget_examples: Sequence[str] = (),
) -> str:
    """Upload a folder's or a built-in model with its tokenizer, card and ONNX files. Return the repository's URL."""
    _check_name(repo_id)
    again = ["pst-hf", "push", str(model), repo_id, *([] if private else ["--hub_private_repo", "false"])]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch if builtin.is_builtin(model) else model)
        if builtin.is_builtin(model):
            builtin.export(str(model), folder)
            # A folder's card keeps these for the next try, and this temporary one does not.
            again += ["--license", license] if license else []
            again += ["--widget_examples", *widget_examples] if widget_examples else []
        check_finished(folder)
        update_card(folder, license=license, widget_examples=widget_examples)
        return _upload(folder, repo_id, private, token or get_token(), again)


def _upload(folder: Path, repo_id: str, private: bool, token: str | None, again: list[str]) -> str:
    # Exact names, because the rest of a run's folder holds the user's sentences and paths.
    run = RunFolder(folder)
    is_bilstm = run.manifest()["plan"]["architecture"] == "bilstm" if run.started else (folder / "bilstm.py").exists()
    required = model_files("bilstm" if is_bilstm else "tagger")
    if missing := [name for name in required if not (folder / name).is_file()]:
        raise PSTError(f"the model in {folder} has lost its {', '.join(missing)}.")
    names, card = [*required, *_exports(folder)], read_card(folder)
    api = HfApi(token=token, library_name="pst-hf")
    with _explained(again, token):
        _check_token(token)
        url = api.create_repo(repo_id, private=private, exist_ok=True)  # An existing one keeps its visibility.
        before = api.model_info(url.repo_id)
    if private:
        _check_is_private(before)
    # An earlier model's graphs would otherwise be loaded in place of these weights.
    stale = {file.rfilename for file in before.siblings or []}.intersection(GRAPHS.values()).difference(names)
    with _explained(again, token):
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


def _check_name(repo_id: str) -> None:
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise PSTError(f"cannot push to a repository named {repo_id!r}: {error}") from error


def _check_token(token: str | None) -> None:
    if not token:
        raise PSTError("pushing to the Hub needs a token. Log in with `hf auth login`, or set HF_TOKEN.")


def _check_is_private(repository: ModelInfo) -> None:
    if not repository.private:
        raise PSTError(
            f"{repository.id} is public, and this push is private, so nothing was uploaded. Choose another name, make "
            "the repository private, or publish the model with --hub_private_repo false."
        )


def _exports(path: Path) -> list[str]:
    current = [name for name in GRAPHS.values() if (path / name).is_file() and is_current(path / name)]
    if stale := [name for name in GRAPHS.values() if name not in current and (path / name).exists()]:
        logger.warning(f"Leaving out {' and '.join(stale)}, made from other weights. `pst-hf export` makes new ones.")
    return current


@contextmanager
def _explained(again: list[str], token: str | None) -> Iterator[None]:
    """Turn a failure into a message with its cause and the command to try again."""
    try:
        yield
    except (PSTError, *_HUB_ERRORS) as error:
        cause = _cause(error).replace(token, "[token]") if token else _cause(error)
        command = subprocess.list2cmdline(again) if os.name == "nt" else shlex.join(again)
        # Not chained: the client's own error may quote the request's headers.
        raise PSTError(f"the upload failed: {cause}.\nThe model is unchanged. To try again:\n{command}") from None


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
