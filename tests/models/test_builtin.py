import csv
import json
import shutil

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from transformers import pipeline

from pst_hf import Extractor, PSTError
from pst_hf.cli.main import main
from pst_hf.insights.embedding import BUILTIN_ENCODERS, tuning_file
from pst_hf.models import builtin
from pst_hf.models.loading import weights_digest
from pst_hf.utils.files import file_hash
from tests.publish.loopback_hub import Repository

QUERY = "encoder.layer.0.attention.self.query.weight"
KEY = "encoder.layer.0.attention.self.key.weight"


@pytest.fixture
def shipped(hub, tiny_encoder, tmp_path, monkeypatch):
    """`builtin` is a change to a tiny encoder on the Hub, and the cache is empty."""
    files = {name: (tiny_encoder / name).read_bytes() for name in builtin.ENCODER_FILES}
    hub.repositories["me/encoder"] = repository = Repository(False, files)
    facts = {
        "encoder": "me/encoder",
        "revision": repository.revision,
        "hashes": {name: file_hash(tiny_encoder / name) for name in files},
        "config": json.loads((tiny_encoder / "config.json").read_text()) | {"id2label": {0: "O", 1: "B-ASPECT"}},
        "tokenizer": {"model_max_length": 512, "pad_token": "[PAD]"},
    }
    tensors = {
        "classifier.weight": torch.ones(2, 32),
        "classifier.bias": torch.zeros(2),
        f"bert.{QUERY}:up": torch.full((32, 2), 0.5).half(),
        f"bert.{QUERY}:down": torch.full((2, 32), 3.0).half(),
        f"bert.{KEY}:levels": torch.full((32, 32), -4, dtype=torch.int8),
        f"bert.{KEY}:steps": torch.full((32, 1), 0.25),
    }
    (package := tmp_path / "package").mkdir()
    shutil.copy(builtin.card_file("builtin"), package)
    monkeypatch.setattr(builtin, "FOLDER", package)
    save_file(tensors, builtin.weights_file("builtin"), {"pst_hf": json.dumps(facts)})
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def digest():
    return weights_digest(builtin.load("builtin")[0])


def test_the_changes_are_added_to_the_encoder_and_a_second_load_asks_the_hub_nothing(shipped, hub, tiny_encoder):
    ours, theirs = builtin.load("builtin")[0].bert.state_dict(), load_file(tiny_encoder / "model.safetensors")
    assert torch.equal(ours[QUERY], theirs[QUERY] + 3) and torch.equal(ours[KEY], theirs[KEY] - 1)
    assert all(torch.equal(ours[name], theirs[name]) for name in ours.keys() - {QUERY, KEY})
    hub.requests.clear()
    assert torch.equal(builtin.load_encoder("builtin")[0].state_dict()[QUERY], theirs[QUERY])
    assert hub.requests == []


def test_reading_embedding_and_copying_hash_each_file_once(shipped, tmp_path, monkeypatch):
    hashed = []
    monkeypatch.setattr(builtin, "file_hash", lambda file: hashed.append(file.name) or file_hash(file))
    (_, tokenizer), (encoder, same_tokenizer) = builtin.load("builtin"), builtin.load_encoder("builtin")
    builtin.export("builtin", tmp_path / "copy")
    assert hashed == list(builtin.ENCODER_FILES)
    assert tokenizer is same_tokenizer
    assert encoder.state_dict().keys() == builtin.load("builtin")[0].bert.state_dict().keys()


@pytest.mark.parametrize("damage", [lambda content: content[:100], lambda content: content[:-200] + b"1" * 200])
@pytest.mark.parametrize("name", builtin.ENCODER_FILES)
def test_a_damaged_cache_is_mended(shipped, tiny_encoder, name, damage):
    before, file = digest(), next(shipped.rglob(name))
    file.write_bytes(damage(file.read_bytes()))
    assert digest() == before
    assert file.read_bytes() == (tiny_encoder / name).read_bytes()


def test_a_cache_that_cannot_be_written_does_not_stop_a_load(shipped, caplog):
    before = digest()
    shutil.rmtree(shipped)
    shipped.write_text("A file is in the way, even for root.")
    assert digest() == before
    assert "cache cannot keep me/encoder" in caplog.text


def test_other_weights_on_the_hub_are_refused(shipped, hub):
    hub.repositories["me/encoder"].files["model.safetensors"] += b" "
    with pytest.raises(PSTError, match=r"model\.safetensors of me/encoder.*another hash"):
        builtin.load("builtin")


def test_an_export_can_be_repeated_but_replaces_nothing_else(shipped, tmp_path):
    builtin.export("builtin", out := tmp_path / "out")
    builtin.export("builtin", out)
    (out / "README.md").write_text("Mine.")
    with pytest.raises(PSTError, match=r"holds README\.md, which the export would replace"):
        builtin.export("builtin", out)
    assert (out / "README.md").read_text() == "Mine."


def test_a_model_folder_of_the_same_name_comes_first(tiny_tagger, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "builtin").mkdir()
    assert builtin.is_builtin("builtin")
    shutil.copytree(tiny_tagger, "builtin", dirs_exist_ok=True)
    assert not Extractor.from_pretrained("builtin").finds_clauses


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "builtin"], "Name one with --output_dir"),
        (["export", "mine", "--output_dir", "out"], "is for a built-in model"),
        (["extract", "builtin", __file__, "--backend", "onnx"], "pst-hf export builtin --output_dir"),
        (["extract", "builtin", __file__, "--revision", "main"], "only a model on the Hub has a revision"),
    ],
)
def test_mistakes_are_explained(arguments, message, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_the_shipped_weights_are_small_and_their_cards_name_their_encoders_and_data():
    shipped = [*map(builtin.weights_file, builtin.NAMES), *map(tuning_file, BUILTIN_ENCODERS)]
    assert sum(file.stat().st_size for file in shipped) < 45e6
    for name in builtin.NAMES:
        facts, card = builtin.describe(builtin.weights_file(name)), builtin.card_file(name).read_text("utf-8")
        assert all(word in card for word in (facts["encoder"], facts["revision"], "DMASTE", "ROAST", "model-labelled"))


def real(name):
    try:
        return Extractor.from_pretrained(name)
    except PSTError as error:
        if "cannot be downloaded" not in str(error):
            raise
        pytest.skip(f"needs the encoder of {name} from the Hub")


@pytest.fixture(scope="module")
def english():
    return real("builtin")


def test_the_english_model_reads_terms_and_clauses(english):
    text = "Worst app ever. It keeps crashing but the design is lovely. I got it in May. Please add a dark mode."
    (reading,) = english.read([text])
    assert [(text[each["start"] : each["end"]], each["polarity"], each["general"]) for each in reading["clauses"]] == [
        ("Worst app ever.", "negative", True),
        ("It keeps crashing", "negative", False),
        ("but the design is lovely.", "positive", False),
        ("I got it in May.", "neutral", False),
        ("Please add a dark mode.", "request", False),
    ]
    assert [(each["text"], each["polarity"]) for each in reading["terms"]] == [
        ("design", "positive"),
        ("dark mode", "negative"),
    ]


def test_the_stock_pipeline_gives_the_exported_models_terms_and_no_clause(english, tmp_path):
    builtin.export("builtin", tmp_path)
    text = "The battery life is far too short but the screen is lovely. It keeps crashing."
    found = pipeline("token-classification", model=str(tmp_path), aggregation_strategy="first", stride=32)(text)
    assert [(each["word"], each["entity_group"]) for each in found] == [
        ("battery life", "negative"),
        ("screen", "positive"),
    ]
    assert Extractor.from_pretrained(tmp_path).read([text]) == english.read([text])


def test_the_cases_of_negation_wishes_and_contrast(english, shared):
    def found(name):
        with (shared / "cases" / "findings" / f"{name}.csv").open(encoding="utf-8") as file:
            return [[term["polarity"] for term in terms] for terms in english(r["text"] for r in csv.DictReader(file))]

    good, bad = "positive", "negative"
    right = [[good]] * 10 + [[bad]] * 10
    right += [[good, bad], [good, bad], [bad, good], [good, good, bad, bad], [bad], [bad, good]]
    ours = found("no_complaints_about") + found("wishes_and_sarcasm") + found("two_sentences")
    assert list(map(len, ours)) == list(map(len, right))
    # The model misreads "tastier at the place next door", and "the price is high but so is the quality".
    assert {row for row in range(len(right)) if ours[row] != right[row]} <= {13, 25}


def test_the_multilingual_model_reads_scripts_with_and_without_spaces():
    texts = ["Das Essen war köstlich, aber der Kellner war unhöflich.", "环境很好，但是服务太差了。"]
    texts.append("กาแฟอร่อยมาก แต่พนักงานพูดจาไม่ดี")
    readings = real("builtin-multilingual").read(texts)
    assert [[(term["text"], term["polarity"]) for term in each["terms"]] for each in readings] == [
        [("Essen", "positive"), ("Kellner", "negative")],
        [("环境", "positive"), ("服务", "negative")],
        [("กาแฟ", "positive"), ("พนักงาน", "negative")],
    ]
    assert [[clause["polarity"] for clause in each["clauses"]] for each in readings] == [["positive", "negative"]] * 3
