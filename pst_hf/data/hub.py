"""Hugging Face data sets: by Hub name, from a folder of data files, or as `save_to_disk` left them."""

from pathlib import Path
from typing import TYPE_CHECKING

from pst_hf.errors import PSTError

if TYPE_CHECKING:
    from datasets import Dataset, Features


def record_features() -> "Features":
    from datasets import Features, List, Value

    term = {"start": Value("int64"), "end": Value("int64"), "text": Value("string"), "label": Value("string")}
    return Features({"text": Value("string"), "terms": List(term)})


def load_split(name: str, config: str | None, split: str, *, required: bool = True) -> "Dataset | None":
    """One split; None if it is missing and not `required`. A data set saved without splits is any required one."""
    import datasets

    try:
        if any((Path(name) / marker).is_file() for marker in ("dataset_dict.json", "state.json")):
            loaded = datasets.load_from_disk(name)
        else:
            loaded = datasets.load_dataset(name, config)
    except Exception as error:  # The library's errors share no base class, and each one is about the user's data set.
        raise PSTError(f"cannot load the data set {name}: {error.__cause__ or error}") from error
    if isinstance(loaded, datasets.Dataset):
        return loaded if required else None
    if split not in loaded and required:
        raise PSTError(f"the data set {name} has no split {split!r}, only {', '.join(map(repr, loaded))}")
    return loaded.get(split)
