"""Uploading a finished model to the Hub, in one commit."""

import logging
import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import httpx, validate_repo_id

from pst_hf.errors import PSTError
from pst_hf.inference.onnx.files import GRAPHS, current_exports
from pst_hf.models.folder import CARD, RunFolder, model_files
from pst_hf.publish.card_changes import for_repository, read_card

logger = logging.getLogger(__name__)

_ADVICE = {
    401: "the Hub does not accept the token (401). Log in again with `hf auth login`",
    403: "the token may not write to this repository (403). Check the owner's name, and that it is a write token",
    429: "the Hub is limiting requests (429). Wait a few minutes",
}


def check_can_push(repo_id: str, token: str | None = None) -> None:
    """Check what can be known without asking the Hub, so that hours of training do not end in a refusal."""
    _check_name(repo_id)
    if not (token or get_token()):
        raise PSTError("pushing to the Hub needs a token. Log in with `hf auth login`, or set HF_TOKEN.")


def finished_run(path: str | Path) -> RunFolder:
    folder = RunFolder(path)
    if not folder.started:
        raise PSTError(f"{path} is not the output_dir of a run: it has no run.json.")
    if not folder.finished:
        raise PSTError(f"the run in {path} is unfinished. The same train command resumes it.")
    return folder


def push(folder: RunFolder, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
    """Upload the model, its tokenizer, its card and its ONNX files, and give the repository's address."""
    _check_name(repo_id)
    # Exact names, because the rest of the folder holds the user's sentences and paths.
    required = model_files(folder.manifest()["plan"]["architecture"])
    if missing := [name for name in required if not (folder.path / name).is_file()]:
        raise PSTError(f"the model in {folder.path} has lost its {', '.join(missing)}.")
    names = [*required, *_exports(folder.path)]
    card = read_card(folder)
    api = HfApi(token=token, library_name="pst-hf")
    with _explained(folder.path, repo_id, private, token or get_token()):
        check_can_push(repo_id, token)
        url = api.create_repo(repo_id, private=private, exist_ok=True)
        before = api.model_info(url.repo_id)
        # Left there, an earlier model's exports would be loaded in place of these weights.
        stale = {file.rfilename for file in before.siblings or []}.intersection(GRAPHS.values()).difference(names)
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            CommitOperationAdd(CARD, for_repository(card, url.repo_id).encode()),
            *(CommitOperationAdd(name, folder.path / name) for name in names),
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


def _exports(path: Path) -> list[str]:
    current = current_exports(path)
    if stale := [name for name in GRAPHS.values() if name not in current and (path / name).exists()]:
        logger.warning(f"Leaving out {' and '.join(stale)}, made from other weights. `pst-hf export` makes new ones.")
    return current


@contextmanager
def _explained(path: Path, repo_id: str, private: bool, token: str | None) -> Iterator[None]:
    # The client refuses a card with a ValueError, and Xet, which carries large files, fails with a RuntimeError.
    try:
        yield
    except (PSTError, httpx.HTTPError, OSError, ValueError, RuntimeError) as error:
        cause = _cause(error).replace(token, "[token]") if token else _cause(error)
        again = ["pst-hf", "push", str(path), repo_id, *([] if private else ["--hub_private_repo", "false"])]
        command = subprocess.list2cmdline(again) if os.name == "nt" else shlex.join(again)
        # Not chained: the client's own error may quote the request's headers.
        raise PSTError(f"the upload failed: {cause}.\nThe model is safe in {path}. To try again:\n{command}") from None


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
