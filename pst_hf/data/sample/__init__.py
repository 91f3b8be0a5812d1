"""The built-in sample: model-written, model-labelled laptop reviews. README.md beside this file describes them."""

from pathlib import Path

TRAIN_FILE: Path = Path(__file__).with_name("train.jsonl")
TEST_FILE: Path = Path(__file__).with_name("test.jsonl")
UNLABELED_FILE: Path = Path(__file__).with_name("reviews.txt")

# In none of the files, so a model trained on the sample has not seen them.
NEW_SENTENCES: tuple[str, ...] = (
    "The keyboard is excellent, but the battery life is too short.",
    "Customer support was useless, and the charger broke within a week.",
    "Great screen for the price, though the fan gets loud.",
    "My neighbour ordered one the day after trying mine.",
)
