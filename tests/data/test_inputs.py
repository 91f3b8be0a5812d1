"""A DataFrame, a data set and a path are read alike."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import Dataset, DatasetDict

from pst_hf.data import sample
from pst_hf.data.files.table import ReadOptions
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.reviews.raw import read_rows
from pst_hf.errors import DataError


def test_labelled_data_is_the_same_in_every_form(tmp_path):
    frame = pd.read_json(sample.TRAIN_FILE, lines=True)
    frame.to_parquet(tmp_path / "labels.parquet")
    expected = read_labelled(sample.TRAIN_FILE).records
    assert any(record["terms"] for record in expected)
    # Back from Parquet, a list of terms is a numpy array.
    for data in (frame, pd.read_parquet(tmp_path / "labels.parquet"), Dataset.from_pandas(frame)):
        assert read_labelled(data).records == expected


def test_spans_that_mix_numbers_and_labels_are_read(terms):
    frame = pd.DataFrame({"text": ["Dim screen", "Oh"], "label": [[[np.int64(4), 10, "ASPECT"]], []]})
    assert terms(read_labelled(frame)) == [["screen"], []]


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT])
def test_a_missing_text_is_empty_and_no_other_column_gets_in_the_way(missing):
    columns = {
        "review": pd.Series(["Dim screen \ud83d", missing, 5], dtype=object),
        "stars": [5, "five", None],
        "shop": pd.Categorical(["a", "b", "a"]),
        "month": pd.period_range("2024-01", periods=3, freq="M"),
        "day": pd.to_datetime(["2024-01-01", None, "2024-01-03"], utc=True),
        7: [2**70, 1, 2],
    }
    rows = list(read_rows(pd.DataFrame(columns)))
    assert [row.text for row in rows] == ["Dim screen ?", "", "5"]
    assert rows[1].fields == {"stars": "five", "shop": "b", "month": "2024-02", "day": None, "7": "1"}


def test_mistakes_name_their_cause():
    with pytest.raises(DataError, match="the DataFrame: there is no column 'body', only 'review'"):
        list(read_rows(pd.DataFrame({"review": ["Fine."]}), ReadOptions(text_column="body")))
    with pytest.raises(DataError, match="several columns are named 'text'"):
        list(read_rows(pd.DataFrame([["a", "b"]], columns=["text", "text"])))
    with pytest.raises(TypeError, match=r"labels must be a pandas DataFrame, .* not DatasetDict"):
        read_labelled(DatasetDict(), name="labels")


def test_a_polars_frame_is_read_as_a_pandas_one_is():
    frame = pl.DataFrame({"review": ["The fan is loud.", None], "aspects": [["fan"], []]})
    assert [row.text for row in read_rows(frame)] == ["The fan is loud.", ""]
    assert [term["text"] for term in read_labelled(frame).records[0]["terms"]] == ["fan"]
