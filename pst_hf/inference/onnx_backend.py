"""Logits from ONNX Runtime. Nothing here imports torch or transformers."""

import logging
import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from tokenizers import Tokenizer

from pst_hf import distributed
from pst_hf.errors import PSTError
from pst_hf.files import read_json
from pst_hf.inference.backends import Inputs
from pst_hf.inference.encoding import TextEncoder
from pst_hf.inference.onnx_files import GRAPHS, WEIGHTS, has_mark, weights_mark

logger = logging.getLogger(__name__)

INSTALL_ADVICE = "Install pst-hf with its extra `onnx`"


class OnnxBackend:
    """Each core takes small batches of its own, which is faster than dividing every operator among them."""

    batch_tokens = 256

    def __init__(self, graph: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            str(graph),
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # on a CPU it is slower than the two operators it replaces
        )
        self._threads = distributed.num_threads() or distributed.usable_cores()
        self._input_names = [each.name for each in self._session.get_inputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    @property
    def fingerprint(self) -> str:
        return f"{self.metadata['backend']}:{self.metadata['source']}"

    def __call__(self, batches: Iterable[Inputs]) -> Iterable[np.ndarray]:
        with ThreadPoolExecutor(self._threads) as threads:
            return list(threads.map(self._logits, batches))

    def _logits(self, inputs: Inputs) -> np.ndarray:
        inputs = {"token_type_ids": np.zeros_like(inputs["input_ids"]), **inputs}
        return self._session.run(["logits"], {name: inputs[name] for name in self._input_names})[0]


def load_graph(graph: Path, config_file: Path, tokenizer_file: Path) -> tuple[TextEncoder, OnnxBackend, list[str]]:
    """What an `Extractor` is made of."""
    backend, config = OnnxBackend(graph), SimpleNamespace(**read_json(config_file))
    max_length, pad_id = (int(backend.metadata[name]) for name in ("max_length", "pad_id"))
    encoder = TextEncoder(Tokenizer.from_file(str(tokenizer_file)), max_length, pad_id, config)
    return encoder, backend, [config.id2label[str(index)] for index in range(len(config.id2label))]


def find_graph(model: str | Path, backend: str, use_cpu: bool) -> list[Path] | None:
    """The files for `load_graph`, or None where torch is to run the model."""
    is_asked_for = backend in GRAPHS
    if not find_spec("onnxruntime"):
        if is_asked_for:
            raise PSTError(f"the backend {backend} needs ONNX Runtime. {INSTALL_ADVICE}.")
        return None
    if not is_asked_for and not use_cpu and _has_gpu():
        return None
    name = GRAPHS.get(backend, GRAPHS["onnx"])
    graph = _fetch(model, name)
    others = [_fetch(model, each) for each in (WEIGHTS, "config.json", "tokenizer.json")] if graph else []
    found = [path for path in (graph, *others) if path]
    if len(found) == 4 and has_mark(found[0], weights_mark(found.pop(1))):
        return found
    cause = f"its {name} was not exported from its present weights" if graph else f"it has no {name}"
    if is_asked_for:
        raise PSTError(f"{model} cannot run on the backend {backend}: {cause}. Run `pst-hf export` on it.")
    if graph:
        logger.warning(f"Running {model} with torch, because {cause}. `pst-hf export` makes a new one.")
    return None


def _has_gpu() -> bool:
    """Torch is asked only where a driver is installed, since importing it takes longer than most extractions."""
    return any(map(shutil.which, ("nvidia-smi", "rocm-smi"))) and distributed.device().type != "cpu"


def _fetch(model: str | Path, name: str) -> Path | None:
    if Path(model).is_dir():
        return Path(model, name) if Path(model, name).is_file() else None
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return Path(hf_hub_download(str(model), name))
    except (EntryNotFoundError, OSError, ValueError):  # where the whole model is missing, loading it says why
        return None
