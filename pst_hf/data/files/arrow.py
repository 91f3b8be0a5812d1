"""Read Parquet files and Hugging Face data sets."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from pst_hf.data.files.source import BLOCK_SIZE, Source
from pst_hf.data.files.table import Entry, Table

if TYPE_CHECKING:
    from datasets import Dataset

BATCH_ROWS = 1000


def read_dataset(dataset: "Dataset") -> Table:
    # As Arrow, so that the data set's own format (torch, pandas) and its image decoders stay out of it.
    batches = dataset.with_format("arrow").iter(BATCH_ROWS)
    features = dataset.features
    return Table("data set", _entries(batches), arrow_schema=features.arrow_schema, class_names=_class_names(features))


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
        schema = pq.read_schema(source.path)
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
