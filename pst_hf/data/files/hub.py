"""Hugging Face data sets: by Hub name, from a folder of data files, or as `save_to_disk` left them."""

from pathlib import Path
from typing import TYPE_CHECKING

from pst_hf.errors import PSTError

if TYPE_CHECKING:
    from datasets import Dataset


def load_split(name: str, config: str | None, split: str, *, required: bool = True) -> "Dataset | None":
    """Load one split, or None if it is missing and not `required`. A data set without splits counts as `train`."""
    splits = _load_splits(name, config)
    if required and split not in splits:
        raise PSTError(f"the data set {name} has no split {split!r}, only {', '.join(map(repr, splits))}")
    return splits.get(split)


def load_only_split(folder: Path) -> "Dataset":
    # The library would read the text `NA` in a CSV file as missing, and the id `007` as 7.
    if not any(path.suffix in (".arrow", ".parquet") for path in folder.rglob("*")):
        raise PSTError(f"the folder {folder} is neither a saved data set nor one of Parquet files. Name a file in it")
    splits = _load_splits(str(folder), None)
    if len(splits) != 1:
        raise PSTError(f"{folder} holds the splits {', '.join(map(repr, splits))}. Name the folder or file of one")
    return next(iter(splits.values()))


def _load_splits(name: str, config: str | None) -> "dict[str, Dataset]":
    import datasets

    try:
        if any(Path(name, marker).is_file() for marker in ("dataset_dict.json", "state.json")):
            loaded = datasets.load_from_disk(name)
        else:
            loaded = datasets.load_dataset(name, config)
    except Exception as error:  # The library's errors share no base class, and each one is about the user's data set.
        raise PSTError(f"cannot load the data set {name}: {error.__cause__ or error}") from error
    return {"train": loaded} if isinstance(loaded, datasets.Dataset) else dict(loaded)
