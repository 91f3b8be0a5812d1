"""Reading a user's files into the data sets that the stages take."""

from datasets import Dataset

from pst_hf.data.files.source import Data
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.pool import build_pool
from pst_hf.data.reviews.raw import read_rows
from pst_hf.text.spans import bare_record, without_surrogates


def read_records(data: Data) -> Dataset:
    """Read labelled data, in any layout that `pst-hf convert` reads, as `text` and `terms` without polarities."""
    records = read_labelled(data).records
    return Dataset.from_list([bare_record(without_surrogates(each["text"]), each["terms"]) for each in records])


def read_pool(data: Data, size: int = 10_000, seed: int = 42, language: str = "en") -> Dataset:
    """Split raw reviews into sentences, and sample `size` distinct ones as the column `text`."""
    texts = (without_surrogates(row.text) for row in read_rows(data))
    return Dataset.from_dict({"text": build_pool(texts, size=size, seed=seed, language=language).sentences})
