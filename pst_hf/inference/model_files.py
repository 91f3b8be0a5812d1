"""Single files of a model in a folder or on the Hub, read without transformers."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from pst_hf.models import builtin
from pst_hf.models.folder import CARD, RESULTS
from pst_hf.utils.files import read_json


def find_file(model: str | Path, name: str, revision: str | None = None) -> Path | None:
    """Return the path of one of the model's files, downloading it if need be, or None if there is none."""
    if builtin.is_builtin(model):
        return builtin.card_file(str(model)) if name == CARD else None
    if Path(model).is_dir():
        return Path(model, name) if Path(model, name).is_file() else None
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(str(model), name, revision=revision))
    except (OSError, ValueError):  # where the whole model is missing, loading it says why
        return None


def model_language(model: str | Path, revision: str | None = None) -> str | None:
    """Return the model's language, if it has only one."""
    return languages[0] if len(languages := model_languages(model, revision)) == 1 else None


def model_languages(model: str | Path, revision: str | None = None) -> list[str]:
    """List the languages that the model's card names, or else its run's results."""
    # The model works without either file, so one that has been edited out of shape is no reason to stop.
    with suppress(ValueError, LookupError, TypeError, yaml.YAMLError):
        if card := find_file(model, CARD, revision):
            metadata: Any = next(yaml.load_all(card.read_text(encoding="utf-8"), yaml.BaseLoader), None)
            named = metadata["language"]
            return [named] if isinstance(named, str) else list(map(str, named))
    with suppress(ValueError, LookupError, TypeError):
        if Path(model, RESULTS).is_file():  # It is never uploaded.
            return list(filter(None, [read_json(Path(model, RESULTS))["data"]["language"]]))
    return []
