"""Changes to a card that is written already, and that its owner may have edited since."""

import logging
from collections.abc import Sequence

import yaml
from huggingface_hub import ModelCard

from pst_hf.errors import DataError
from pst_hf.models.folder import CARD, RunFolder
from pst_hf.utils.files import write_text

logger = logging.getLogger(__name__)

# The snippet of a card on disk runs in the card's own folder, whose path is nobody else's business.
LOCAL_MODEL_ARGUMENT = 'model="."'


def widget(examples: Sequence[str]) -> list[dict[str, str]]:
    return [{"text": example} for example in examples]


def read_card(folder: RunFolder) -> ModelCard:
    path = folder.path / CARD
    if not path.is_file():
        raise DataError(str(path), "the model card is missing. The run's train command writes it anew")
    try:
        return ModelCard.load(path)
    except UnicodeError as error:
        raise DataError(str(path), "the model card is not in UTF-8, which the Hub needs. Save it so") from error
    except (ValueError, yaml.YAMLError) as error:
        raise DataError(str(path), f"cannot read the model card: {' '.join(str(error).split())}") from error


def update_card(folder: RunFolder, *, license: str | None = None, widget_examples: Sequence[str] = ()) -> None:
    """Set what is given in the card's metadata, and leave the rest."""
    given = {name: value for name, value in {"license": license, "widget": widget(widget_examples)}.items() if value}
    if not given:
        return
    card = read_card(folder)
    if changed := [name for name, value in given.items() if card.data.get(name) != value]:
        for name in changed:
            card.data[name] = given[name]
        write_text(folder.path / CARD, str(card))
        logger.info(f"Set the {' and the '.join(changed)} in {folder.path / CARD}.")


def for_repository(card: ModelCard, repo_id: str) -> str:
    """Return the card as the Hub shows it, where its snippet loads the model by name."""
    return str(card).replace(LOCAL_MODEL_ARGUMENT, f'model="{repo_id}"')
