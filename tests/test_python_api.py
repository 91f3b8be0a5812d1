"""The library as a notebook calls it: DataFrames in, DataFrames out."""

import json
import os
import pkgutil
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from datasets import Dataset

import pst_hf
from pst_hf import DataError, Extractor, ProgressiveSelfTrainer, PSTConfig, PSTError
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.utils.files import read_json, read_json_lines, write_json
from tests.publish.loopback_hub import LoopbackHub, Repository
from tests.tiny import quick_settings

TWO, NONE, ONE = "The screen is great but the keyboard is loud.", "I bought it.", "The battery life is short."
TERM_COLUMNS = ["term", "start", "end", "label", "score"]


@pytest.fixture(scope="module")
def extractor(tiny_tagger):
    return Extractor.from_pretrained(tiny_tagger)


@pytest.fixture(scope="module")
def with_polarity(tiny_tagger, tmp_path_factory):
    """The tiny tagger, relabelled so that it calls every term negative."""
    folder = shutil.copytree(tiny_tagger, tmp_path_factory.mktemp("polarity") / "model")
    tags = ["O", "B-negative", "I-negative"]
    labels = {"id2label": dict(enumerate(tags)), "label2id": {tag: index for index, tag in enumerate(tags)}}
    write_json(folder / "config.json", read_json(folder / "config.json") | labels | {"polarities": ["negative"]})
    return Extractor.from_pretrained(folder)


def test_each_term_gets_a_row_with_its_reviews_index_and_columns(extractor):
    columns = {"stars": [4, 3, 1, 2], "review": [TWO, NONE, None, ONE], "shop": pd.Categorical(list("abab"))}
    frame = pd.DataFrame(columns, index=pd.Index(["d", "c", "b", "d"], name="id"))
    before = frame.copy()
    table = extractor.extract(frame)
    pd.testing.assert_frame_equal(table[list(frame)], frame.iloc[[0, 0, 1, 2, 3]])
    assert list(table) == [*frame, *TERM_COLUMNS]
    assert table["term"].fillna("-").tolist() == ["screen", "keyboard", "-", "-", "battery life"]
    assert table[TERM_COLUMNS].isna().sum().tolist() == [2] * 5
    for row in table.dropna(subset="term").itertuples():
        assert row.review[row.start : row.end] == row.term
    assert table.attrs == {"text_column": "review"}
    pd.testing.assert_frame_equal(frame, before)
    assert not frame.attrs


def test_a_model_with_polarities_adds_their_columns(with_polarity):
    table = with_polarity.extract(pd.DataFrame({"text": [ONE, NONE]}))
    assert list(table) == ["text", *TERM_COLUMNS, "polarity", "polarity_score"]
    assert table.iloc[0][["label", "polarity", "polarity_score"]].tolist() == ["ASPECT", "negative", 1.0]


def test_a_data_set_and_a_file_give_the_same_table(extractor, tmp_path):
    frame = pd.DataFrame({"body": [TWO, NONE, ONE], "stars": [4, 3, 1]})
    frame.to_parquet(tmp_path / "reviews.parquet")
    for data in (Dataset.from_pandas(frame), tmp_path / "reviews.parquet"):
        table = extractor.extract(data, text_column="body")
        pd.testing.assert_frame_equal(table, extractor.extract(frame))
        assert table.attrs["text_column"] == "body"


def test_several_text_columns_are_joined_into_a_new_one(extractor):
    table = extractor.extract(pd.DataFrame({"pros": [TWO, np.nan], "cons": [ONE, ONE]}), ["pros", "cons"])
    assert table[table.attrs["text_column"]].tolist() == [f"{TWO}\n{ONE}"] * 3 + [ONE]


def test_odd_frames_are_read(extractor):
    assert list(extractor.extract(pd.DataFrame({"review": []}))) == ["review", *TERM_COLUMNS]
    assert extractor.extract(pd.DataFrame([[5, ONE]]), text_column=1)["term"].tolist() == ["battery life"]
    embedded = pd.DataFrame({"opinion": [ONE] * 501, "vector": [np.zeros(3)] * 501})
    assert extractor.extract(embedded)["term"].tolist() == ["battery life"] * 501


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"text": [ONE], "score": [5]}, r"keeps the name 'score' .* frame.rename\(columns={'score': 'input_score'}\)"),
        ({"text": [ONE], "polarity": ["positive"]}, "keeps the name 'polarity'"),
        ({"pros": [ONE], "cons": [TWO]}, "cannot tell which column holds the text: 'pros', 'cons'"),
        ({"text": [ONE, np.array(["a", "b"])]}, "the DataFrame, index 1: the text should be a string"),
    ],
)
def test_a_mistake_in_a_frame_names_its_cause(extractor, columns, message):
    with pytest.raises(DataError, match=message):
        extractor.extract(pd.DataFrame(columns))


def test_calling_takes_a_column_with_gaps_and_refuses_a_table(extractor):
    column = pd.Series([ONE, None, np.nan, pd.NA, 5], dtype=object)
    assert list(map(len, extractor(column)))[:4] == [1, 0, 0, 0]
    for table in (column.to_frame(), Dataset.from_dict({"text": [ONE]}), {"text": [ONE]}):
        with pytest.raises(TypeError, match=r"extractor\.extract"):
            extractor(table)
    with pytest.raises(TypeError, match="must be a string"):
        extractor([{"text": ONE}])


def test_the_score_table_holds_what_the_command_prints(extractor, tiny_tagger, capsys):
    assert main(["evaluate", str(tiny_tagger), str(sample.TEST_FILE), "--num_threads", "1"]) == 0
    printed = json.loads(capsys.readouterr().out)
    for model, data in ((extractor, pd.read_json(sample.TEST_FILE, lines=True)), (tiny_tagger, sample.TEST_FILE)):
        table = pst_hf.evaluate(model, data)
        assert table.attrs["scores"] == printed
        assert table.to_dict("index") == {"terms": {name: printed[name] for name in table}}
    with pytest.raises(TypeError, match="loaded already"):
        pst_hf.evaluate(extractor, sample.TEST_FILE, backend="onnx")


def test_the_score_table_has_rows_for_polarities(with_polarity):
    terms = [[{"start": 4, "end": 16, "polarity": polarity}] for polarity in ("negative", "positive")]
    table = pst_hf.evaluate(with_polarity, pd.DataFrame({"text": [ONE, f"{ONE} "], "terms": terms}))
    assert table["f1"][["terms", "terms with polarity", "positive"]].tolist() == [1, 0.5, 0]
    assert table.loc["negative"].tolist() == pytest.approx([0.5, 1, 2 / 3, 1])


def test_the_trainer_takes_frames_and_paths(tiny_encoder, tmp_path):
    settings = quick_settings(tiny_encoder, tmp_path, method="supervised", stages={"baseline": {"max_steps": 2}})
    config, frame = PSTConfig(**settings), pd.read_json(sample.TRAIN_FILE, lines=True)
    ProgressiveSelfTrainer(
        config, train_dataset=frame[:30], validation_dataset=frame[30:35], test_dataset=sample.TEST_FILE
    ).train()
    sizes = [len(read_json_lines(tmp_path / "data" / f"{split}.jsonl")) for split in ("train", "validation", "test")]
    assert sizes == [30, 5, len(read_json_lines(sample.TEST_FILE))]
    assert config.test_file is None
    assert ProgressiveSelfTrainer(PSTConfig(train_file="a"), train_dataset="b").config.train_file == ["a", "b"]
    with pytest.raises(PSTError, match="test_file and test_dataset are both files"):
        ProgressiveSelfTrainer(PSTConfig(test_file="a"), test_dataset="b")
    with pytest.raises(TypeError, match="unlabeled_dataset must be a pandas DataFrame"):
        ProgressiveSelfTrainer(unlabeled_dataset=[ONE])


def test_an_extractors_threads_are_its_own(tiny_tagger):
    before, during = torch.get_num_threads(), []
    extractor = Extractor.from_pretrained(tiny_tagger, num_threads=before + 1)
    extractor.backend.model.register_forward_hook(lambda *_: during.append(torch.get_num_threads()))
    extractor([ONE])
    assert (during, torch.get_num_threads()) == ([before + 1], before)
    with pytest.raises(PSTError, match="at least 1"):
        Extractor.from_pretrained(tiny_tagger, num_threads=0)


def test_every_file_comes_from_the_revision_asked_for(tiny_tagger, tmp_path):
    with pytest.raises(PSTError, match="only a model on the Hub has a revision"):
        Extractor.from_pretrained(tiny_tagger, revision="v1")
    hub = LoopbackHub()
    hub.repositories["me/tiny"] = Repository(False, {path.name: path.read_bytes() for path in tiny_tagger.iterdir()})
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    command = [sys.executable, "-m", "pst_hf", "extract", "me/tiny", "-", "--revision", "v1"]
    try:
        done = subprocess.run(
            command, input=ONE, env=environment | hub.environment(tmp_path), capture_output=True, text=True
        )
    finally:
        hub.close()
    assert '"battery life"' in done.stdout, done.stderr
    assert "/me/tiny/resolve/v1/onnx/model.onnx" in hub.requests
    assert not [path for path in hub.requests if "/main" in path]


def test_dir_lists_the_public_names_and_no_submodule_hides_one():
    assert set(dir(pst_hf)) == {*pst_hf.__all__, "__version__"}
    assert not {module.name for module in pkgutil.iter_modules(pst_hf.__path__)} & set(pst_hf.__all__)
