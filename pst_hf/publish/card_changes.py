"""Reading and updating an existing model card, which its owner may have edited."""

import logging
from collections.abc import Sequence
from pathlib import Path

import yaml
from huggingface_hub import ModelCard

from pst_hf.errors import DataError
from pst_hf.models.folder import CARD
from pst_hf.utils.files import write_text

logger = logging.getLogger(__name__)

# On disk, a card's snippet loads the current folder, so that the card holds no local path.
LOCAL_MODEL_ARGUMENT = 'model="."'


def widget(examples: Sequence[str]) -> list[dict[str, str]]:
    return [{"text": example} for example in examples]


def read_card(folder: Path) -> ModelCard:
    path = folder / CARD
    if not path.is_file():
        raise DataError(str(path), "the model card is missing. Repeat the train or export command to regenerate it")
    try:
        return ModelCard.load(path)
    except UnicodeError as error:
        raise DataError(str(path), "the model card is not in UTF-8. Save it as UTF-8") from error
    except (ValueError, yaml.YAMLError) as error:
        raise DataError(str(path), f"cannot read the model card: {' '.join(str(error).split())}") from error


def update_card(folder: Path, *, license: str | None = None, widget_examples: Sequence[str] = ()) -> None:
    """Set what is given in the card's metadata, and leave the rest."""
    given = {name: value for name, value in {"license": license, "widget": widget(widget_examples)}.items() if value}
    if not given:
        return
    card = read_card(folder)
    if changed := [name for name, value in given.items() if card.data.get(name) != value]:
        for name in changed:
            card.data[name] = given[name]
        write_text(folder / CARD, str(card))
        logger.info(f"Set the {' and the '.join(changed)} in {folder / CARD}.")
