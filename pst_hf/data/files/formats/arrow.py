"""Read Parquet files, and Hugging Face data sets by Hub name, from a folder, or in memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pst_hf.data.files.source import BLOCK_SIZE, Source
from pst_hf.data.files.table import Entry, Table
from pst_hf.errors import PSTError

if TYPE_CHECKING:
    from datasets import Dataset

BATCH_ROWS = 1000


def read_dataset(dataset: "Dataset") -> Table:
    # As Arrow, so that the data set's own format (torch, pandas) and its image decoders stay out of it.
    batches = dataset.with_format("arrow").iter(BATCH_ROWS)
    features = dataset.features
    return Table("data set", _entries(batches), arrow_schema=features.arrow_schema, class_names=_class_names(features))


def read_arrow(table: Any) -> Table:
    return Table("data set", _entries(table.to_batches(BATCH_ROWS)), arrow_schema=table.schema)


def read_parquet(source: Source) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def damaged(error: Exception) -> Exception:
        return source.reading.error(f"not a readable Parquet file: {error}")

    def entries() -> Iterator[Entry]:
        try:
            with pq.ParquetFile(source.path, buffer_size=BLOCK_SIZE, pre_buffer=False) as file:
                yield from _entries(file.iter_batches(BATCH_ROWS))
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise damaged(error) from error

    try:
        schema, metadata = pq.read_schema(source.path), pq.read_metadata(source.path)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        source.check_unpacked_size(sum(max(group.total_byte_size, group.num_rows) for group in groups))
        class_names = {}
        if b"ClassLabel" in (schema.metadata or {}).get(b"huggingface", b""):
            from datasets import Features

            class_names = _class_names(Features.from_arrow_schema(schema))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise damaged(error) from error
    return Table("Parquet", entries(), arrow_schema=schema, class_names=class_names)


def _entries(batches: Iterable[Any]) -> Iterator[Entry]:
    rows = (row for batch in batches for row in batch.to_pylist())
    return (Entry(f"row {number}", row) for number, row in enumerate(rows, 1))


def _class_names(features: dict[str, Any]) -> dict[str, list[str]]:
    inner = {column: getattr(feature, "feature", feature) for column, feature in features.items()}
    return {column: feature.names for column, feature in inner.items() if hasattr(feature, "names")}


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
