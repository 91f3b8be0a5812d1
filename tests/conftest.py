import gc
import logging
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Tests run side by side, where threads that spin while they wait would starve each other.
os.environ |= {"OMP_NUM_THREADS": "1", "OMP_WAIT_POLICY": "PASSIVE"}
if SHARED.is_dir():
    os.environ["NLTK_DATA"] = str(SHARED / "data" / "nltk_data")


def pytest_collection_finish():
    gc.freeze()  # as `pst-hf train` does: it is a third of a tiny run


def pytest_make_parametrize_id(val, argname):
    # Compressed bytes hold the time of day, and test processes refuse to run if their tests' names differ.
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session", autouse=True)
def _own_cache_of_starter_models(tmp_path_factory):
    from huggingface_hub import constants

    constants.HF_ASSETS_CACHE = os.environ["HF_ASSETS_CACHE"] = str(tmp_path_factory.mktemp("assets"))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the data in ../shared, which may not be redistributed")
    return SHARED


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from tests.tiny import build_encoder

    return build_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def tiny_teacher(tmp_path_factory):
    """It has another width and another vocabulary than `tiny_encoder`."""
    from tests.tiny import build_encoder

    return build_encoder(tmp_path_factory.mktemp("teacher"), least_count=3, hidden_size=48)


@pytest.fixture(scope="session")
def tiny_judge(tmp_path_factory):
    """A sentiment classifier with random weights, and so without an opinion."""
    from tests.tiny import build_encoder

    return build_encoder(tmp_path_factory.mktemp("judge"), id2label={0: "negative", 1: "positive"})


@pytest.fixture(scope="session")
def tiny_tagger(tiny_encoder, tmp_path_factory):
    """Trained on the built-in sample."""
    from tests.tiny import train_tagger

    return train_tagger(tiny_encoder, tmp_path_factory.mktemp("tagger"))


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The real client, in this process and in its children, talks to a Hub on loopback."""
    from huggingface_hub import constants

    from tests.publish.loopback_hub import LoopbackHub

    server = LoopbackHub()
    for name, value in server.environment(tmp_path / "hf-home").items():
        monkeypatch.setenv(name, value)
    for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE", "HUGGING_FACE_HUB_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    # The client has read the environment already.
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "hf-home" / "token"))
    yield server
    server.close()


@pytest.fixture
def tiny_builtin(tiny_encoder, tiny_tagger, monkeypatch, tmp_path_factory):
    """Every built-in model is `tiny_tagger`, with outputs for polarities and clauses."""
    from transformers import AutoModel

    from faults.train import Tuned
    from pst_hf.models.loading import load_tokenizer
    from tests.tiny import as_builtin

    monkeypatch.setattr("pst_hf.models.builtin.load", lambda name: as_builtin(tiny_tagger))
    plain = AutoModel.from_pretrained(tiny_encoder), load_tokenizer(str(tiny_encoder))
    monkeypatch.setattr("pst_hf.models.builtin.load_encoder", lambda name: plain)
    monkeypatch.setattr("pst_hf.models.builtin.describe", lambda file: {"encoder": str(tiny_encoder)})
    # The shipped changes to the embeddings fit only the real encoders.
    tuning = tmp_path_factory.mktemp("tuning") / "changes.safetensors"
    Tuned(AutoModel.from_pretrained(tiny_encoder), plain[1]).save(tuning)
    monkeypatch.setattr("pst_hf.insights.embedding.tuning_file", lambda name: tuning)


@pytest.fixture(scope="session")
def finished_run(tiny_encoder, tmp_path_factory):
    """A `pst_dis` run on the built-in sample. Copy it before changing it."""
    from tests.tiny import quick_run

    folder = tmp_path_factory.mktemp("finished") / "model"
    quick_run(tiny_encoder, folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("needs chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright to drive Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """`page.requested` lists every address that the page asked for."""
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.requested = []
        page.on("request", lambda request: page.requested.append(request.url))
        yield page


@pytest.fixture(autouse=True)
def _messages_reach_caplog(caplog):
    """The command line gives the package's logger a handler on a stream that the next test no longer has."""
    logging.getLogger("pst_hf").handlers.clear()
    caplog.set_level(logging.INFO, "pst_hf")


@pytest.fixture
def trainings(monkeypatch):
    """For each training, by name: its rows, steps and tokens, and its encoder's weights before and after."""
    from pst_hf.models.loading import weights_digest
    from pst_hf.training.base import PackedTrainer

    seen, train = {}, PackedTrainer.train

    def watched(self, *args, **kwargs):
        before = weights_digest(self.model.base_model)
        tokens, make = [], self.make_examples

        def counting(*arguments):
            examples = make(*arguments)
            tokens.extend(len(example["input_ids"]) for example in examples)
            return examples

        self.make_examples = counting
        output = train(self, *args, **kwargs)
        after = weights_digest(self.model.base_model)
        seen[self.args.run_name] = {"rows": len(self.train_dataset), "before": before, "after": after}
        seen[self.args.run_name] |= {"steps": self.args.max_steps, "tokens": sum(tokens)}
        return output

    monkeypatch.setattr(PackedTrainer, "train", watched)
    return seen
