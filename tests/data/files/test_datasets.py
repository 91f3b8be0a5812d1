"""Hugging Face data sets: in memory, saved, and as Parquet."""

import datasets
import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value

from pst_hf.data.files.formats.arrow import load_split
from pst_hf.data.labels.labelled import read_labelled
from pst_hf.data.reviews.raw import read_rows
from pst_hf.errors import DataError, PSTError

TOKENS = [["Dim", "rear", "light"], [], ["Oh"]]
NUMBERS = [[0, 1, 2], [], [0]]


@pytest.fixture
def tagged():
    features = Features(tokens=List(Value("string")), ner_tags=List(ClassLabel(names=["O", "B-ASP", "I-ASP"])))
    return Dataset.from_dict({"tokens": TOKENS, "ner_tags": NUMBERS}, features)


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


def test_class_labels_are_named_in_memory_in_a_folder_and_in_parquet(tagged, terms, tmp_path):
    tagged.save_to_disk(tmp_path / "saved")
    tagged.to_parquet(tmp_path / "tags.parquet")
    in_memory = read_labelled(tagged.with_format("numpy"), name="tags")
    for labelled in (in_memory, read_labelled(tmp_path / "saved"), read_labelled(tmp_path / "tags.parquet")):
        assert terms(labelled) == [["rear light"], []]
        assert "empty rows skipped: 1" in labelled.describe()


def test_string_tags_work_and_bare_numbers_are_explained(read, terms):
    assert terms(read([{"tokens": TOKENS[0], "ner_tags": ["O", "B-ASP", "B-ASP"]}])) == [["rear", "light"]]
    with pytest.raises(DataError, match="numbers need a ClassLabel"):
        read([{"tokens": TOKENS[0], "ner_tags": NUMBERS[0]}])
    with pytest.raises(DataError, match="3 tokens but 1 tags"):
        read([{"tokens": TOKENS[0], "ner_tags": ["O"]}])


def test_setfit_ordinals_count_occurrences_inside_words_too(terms):
    rows = {"text": ["Nice ice, bad ice"] * 2, "span": ["ice"] * 2, "label": ["negative", "positive"]}
    labelled = read_labelled(Dataset.from_dict({**rows, "ordinal": [2, 1]}), name="setfit")
    assert terms(labelled, "start") == [[5, 14]]
    assert terms(labelled, "polarity") == [["positive", "negative"]]
    with pytest.raises(DataError, match="row 2: the text has no occurrence 3"):
        read_labelled(Dataset.from_dict({**rows, "ordinal": [2, 3]}), name="setfit")


def test_records_survive_a_data_set_and_missing_polarities_stay_absent():
    tea = {"start": 0, "end": 3, "text": "tea", "label": "ASPECT"}
    records = [{"text": "Oh", "terms": []}, {"text": "tea", "terms": [tea]}]
    assert read_labelled(Dataset.from_list(records), name="x").records == records
    records.append({"text": "tea", "terms": [{**tea, "polarity": "neutral"}]})
    assert read_labelled(Dataset.from_list(records), name="x").records == records


def test_the_tokens_of_a_data_set_are_raw_text_too(tagged):
    assert [row.text for row in read_rows(tagged, name="tags")] == ["Dim rear light", "", "Oh"]


def test_splits_are_found_or_named(tagged, tmp_path):
    folder = str(tmp_path / "both")
    DatasetDict(train=tagged, test=tagged.select([0])).save_to_disk(folder)
    assert len(load_split(folder, None, "test")) == 1
    assert load_split(folder, None, "validation", required=False) is None
    with pytest.raises(PSTError, match="no split 'validation', only 'train', 'test'"):
        load_split(folder, None, "validation")
    with pytest.raises(PSTError, match="holds the splits 'train', 'test'"):
        read_labelled(folder)
    # Or a model would be tested on its own training data.
    assert load_split(f"{folder}/train", None, "test", required=False) is None


def test_a_folder_of_data_files_loads_and_an_empty_one_is_explained(tagged, tmp_path):
    (tmp_path / "files").mkdir()
    with pytest.raises(PSTError, match="cannot load the data set"):
        load_split(str(tmp_path / "files"), None, "train")
    tagged.to_parquet(tmp_path / "files" / "train.parquet")
    assert load_split(str(tmp_path / "files"), None, "train")["tokens"][:] == TOKENS


def test_a_folder_of_csv_files_is_not_left_to_a_loader_that_changes_cells(write, tmp_path):
    write("id,text,terms\n007,NA,\n", "train.csv")
    with pytest.raises(PSTError, match="Name a file in it"):
        read_labelled(tmp_path)
