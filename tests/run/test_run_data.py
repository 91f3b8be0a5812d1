import pytest
from datasets import DatasetDict

from pst_hf import PSTConfig, PSTError
from pst_hf.cli.main import main
from pst_hf.data import sample
from pst_hf.run.data import load_run_data
from pst_hf.utils.files import read_json_lines, write_json_lines
from tests.tiny import dataset, planned, quick_run, record


def numbered(count, start=0):
    return [
        record(f"The screen of laptop {number} is good.", *["screen"] * (number % 2))
        for number in range(start, start + count)
    ]


@pytest.fixture
def save(tmp_path):
    def save(name, rows):
        write_json_lines(tmp_path / name, rows)
        return str(tmp_path / name)

    return save


def load(**settings):
    return load_run_data(PSTConfig(**settings), {})


@pytest.mark.parametrize(("sentences", "held_out"), [(100, 15), (2000, 150)])
def test_validation_is_150_sentences_or_15_percent(save, sentences, held_out):
    data = load(train_file=save("train.jsonl", numbered(sentences)))
    assert (len(data.train), len(data.validation)) == (sentences - held_out, held_out)


def test_data_seed_alone_fixes_the_split_and_the_samples():
    first, second, other = (
        load(seed=seed, data_seed=data_seed, max_train_samples=50, max_unlabeled_samples=50)
        for seed, data_seed in [(1, 0), (2, 0), (1, 7)]
    )
    assert first == second
    assert (len(first.train), len(first.validation), len(first.pool)) == (50, 48, 50)
    assert all(getattr(first, part) != getattr(other, part) for part in ("train", "validation", "pool"))


def test_held_out_sentences_reach_neither_training_nor_the_pool(save, caplog):
    data = load(
        train_file=[save("a.jsonl", numbered(10)), save("b.jsonl", numbered(10, start=10))],
        validation_file=save("validation.jsonl", numbered(4)),
        test_file=save("test.jsonl", numbered(2, start=19)),
        unlabeled_file=save("raw.jsonl", [{"text": row["text"].upper()} for row in numbered(22)]),
    )
    assert (len(data.train), len(data.pool)) == (16, 16)
    assert "repeating a validation sentence: 4 sentences" in caplog.text
    assert data.count_learnt([]) == {"test": 1}


def test_labels_that_disagree_between_files_are_reported(save, caplog):
    files = [save("a.jsonl", numbered(10)), save("b.jsonl", numbered(10))]
    load(train_file=files)
    assert "labels disagree" not in caplog.text
    load(train_file=[*files, save("c.jsonl", [record(numbered(2)[1]["text"], "laptop")])])
    (warning,) = (message for message in caplog.messages if "disagree between files: 1," in message)
    assert all(place in warning for place in ("a.jsonl, line 2", "c.jsonl, line 1"))


def test_several_text_columns_are_joined(save):
    raw = save("raw.jsonl", [{"title": "Loud fan", "body": {"text": "The keys rattle."}}])
    pool = load(train_file=sample.TRAIN_FILE, unlabeled_file=raw, unlabeled_text_column=["title", "body.text"]).pool
    assert sorted(pool) == ["Loud fan", "The keys rattle."]
    assert PSTConfig(text_column=["review"]).text_column == "review"


def test_a_saved_data_set_gives_its_splits(tmp_path):
    DatasetDict(train=dataset(numbered(20)), test=dataset(numbered(5, start=20))).save_to_disk(tmp_path)
    data = load(dataset_name=tmp_path, unlabeled_dataset_name=tmp_path)
    assert [len(part) for part in (data.train, data.validation, data.test, data.pool)] == [17, 3, 5, 17]


def test_data_without_any_term_is_refused(save):
    with pytest.raises(PSTError, match="no terms at all"):
        load(train_file=save("train.jsonl", numbered(40)[::2]))


def test_a_term_in_every_sentence_is_warned_of(save, caplog):
    load(train_file=save("train.jsonl", numbered(40)[1::2]))
    assert "Every training sentence has a term" in caplog.text


def test_a_small_pool_is_warned_of_and_one_that_leaves_a_round_empty_is_refused(caplog):
    config = PSTConfig(method="pst_dis")
    planned(config, pool_size=300)
    assert "too small" not in caplog.text
    planned(config, pool_size=50)
    assert "the pool of 50 sentences is too small for 4 rounds" in caplog.text
    with pytest.raises(PSTError, match="one would be empty"):
        planned(config, pool_size=4)


@pytest.mark.parametrize(
    ("effort", "advice"), [(1, "15 sentences is too small. Give more raw reviews."), (0.001, "Raise --effort.")]
)
def test_distillation_is_not_told_to_lower_its_one_round(caplog, effort, advice):
    config = PSTConfig(effort=effort)
    planned(config, pool_size=50 if effort < 1 else 15)
    assert advice in caplog.text


@pytest.mark.parametrize(("language", "is_warned"), [("en", False), ("en-US", True), ("German", True)])
def test_a_language_that_is_no_code_is_warned_of(caplog, language, is_warned):
    load(language=language)
    assert ("is no code like" in caplog.text) == is_warned


def test_a_term_that_ends_inside_a_word_is_reported_and_trained_on(tiny_encoder, save, tmp_path, caplog):
    odd = [record("  Both\u00a0touchscreens work. ", "touchscreen"), record("Half \ud83d a screen", "screen")]
    train_file = save("train.jsonl", odd + read_json_lines(sample.TEST_FILE))
    quick_run(tiny_encoder, tmp_path / "out", train_file=train_file, stages={"baseline": {"max_steps": 8}})
    assert "No model can find 1 of the 100 labelled terms" in caplog.text
    assert "'touchscreen' in 'touchscreens'" in caplog.text


def test_a_wrong_offset_stops_training_with_its_place(save, tmp_path, capsys):
    wrong = {"text": "The charger broke.", "terms": [{"start": 0, "end": 7, "text": "charger"}]}
    assert main(["train", "--train_file", save("t.jsonl", [*numbered(1), wrong]), "--output_dir", str(tmp_path)]) == 2
    message = capsys.readouterr().err
    assert all(fact in message for fact in ("t.jsonl, line 2", "'charger'", "'The cha'"))
