"""Finding a model's ONNX graphs, and running them. Nothing here imports torch or transformers."""

import logging
import mmap
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from pst_hf.errors import PSTError, first_line, require_extra
from pst_hf.inference.backends import Inputs
from pst_hf.inference.model_files import find_file
from pst_hf.inference.windows import WindowTokenizer
from pst_hf.models.folder import MODEL_CONFIG, TOKENIZER, WEIGHTS
from pst_hf.utils import distributed
from pst_hf.utils.files import file_hash, read_json

logger = logging.getLogger(__name__)

# By backend, under the names that Transformers.js and Optimum look for.
GRAPHS = {"onnx": "onnx/model.onnx", "onnx-int8": "onnx/model_quantized.onnx"}


class OnnxBackend:
    """Runs a graph on the CPU. Each core takes small batches of its own, which beats dividing every operator."""

    batch_tokens = 256

    def __init__(self, graph: Path, num_threads: int | None = None) -> None:
        # On a CPU this fusion is slower than the two operators that it replaces.
        self.session = open_session(str(graph), disabled_optimizers=["SkipLayerNormFusion"])
        self.metadata = metadata = self.session.get_modelmeta().custom_metadata_map
        self.fingerprint = ":".join(metadata[name] for name in ("backend", "source", "scales") if name in metadata)
        # Padding moves a float's last digit, which rounding to int8 can blow up.
        self.max_padding = 0 if "scales" in metadata else 0.1
        self.parallel_batches = num_threads or distributed.num_threads() or distributed.usable_cores()

    def __call__(self, batches: list[Inputs]) -> list[np.ndarray]:
        if len(batches) == 1:
            return [self._logits(batches[0])]
        with ThreadPoolExecutor(self.parallel_batches) as threads:
            return list(threads.map(self._logits, batches))

    def _logits(self, inputs: Inputs) -> np.ndarray:
        inputs = {"token_type_ids": np.zeros_like(inputs["input_ids"]), **inputs}
        return self.session.run(["logits"], {each.name: inputs[each.name] for each in self.session.get_inputs()})[0]


def import_onnxruntime() -> Any:
    """Import ONNX Runtime with its telemetry off. Every import of it goes through here."""
    before = os.environ.get("ORT_DISABLE_TELEMETRY")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read once, on import, and holds for the whole process.
    import onnxruntime  # noqa: TID251

    del os.environ["ORT_DISABLE_TELEMETRY"]
    if before is not None:
        os.environ["ORT_DISABLE_TELEMETRY"] = before
    onnxruntime.disable_telemetry_events()  # for Windows' own provider, and for a host that imported it first
    return onnxruntime


def open_session(graph: str | bytes, **settings: Any) -> Any:
    """Load a graph into ONNX Runtime, to run on one thread for each call."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"], **settings)


def load_graph(graph: Path, num_threads: int | None = None) -> tuple[WindowTokenizer, OnnxBackend, Any]:
    """Load what an `Extractor` takes: the tokenizer of the graph's model, the backend, and the model's config."""
    folder = graph.parents[1]
    with _loading(folder / MODEL_CONFIG):
        config = SimpleNamespace(**read_json(folder / MODEL_CONFIG))
        config.id2label = {index: config.id2label[str(index)] for index in range(len(config.id2label))}
    with _loading(folder / TOKENIZER):
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
    with _loading(graph, "Run `pst-hf export` again."):
        backend = OnnxBackend(graph, num_threads)
        max_length, pad_id = (int(backend.metadata[name]) for name in ("max_length", "pad_id"))
    if (outputs := backend.session.get_outputs()[0].shape[-1]) != len(config.id2label):
        raise PSTError(f"{folder / MODEL_CONFIG} names {len(config.id2label)} labels, but the model has {outputs}.")
    return WindowTokenizer(tokenizer, max_length, pad_id, config), backend, config


@contextmanager
def _loading(path: Path, advice: str = "Copy or download the model again.") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # `tokenizers` and ONNX Runtime raise nothing narrower
        raise PSTError(f"cannot load {path}, which may be damaged: {first_line(error)}. {advice}") from error


def find_graph(model: str | Path, backend: str, use_cpu: bool, revision: str | None = None) -> Path | None:
    """Find the graph for a backend, or return None where torch is to run the model."""
    if backend in GRAPHS:
        require_extra("onnx", f"the backend {backend}", "onnxruntime")
    elif backend == "torch" or not find_spec("onnxruntime") or (not use_cpu and _has_gpu()):
        return None
    name = GRAPHS.get(backend, GRAPHS["onnx"])
    graph = find_file(model, name, revision)
    is_whole = graph and all(find_file(model, each, revision) for each in (WEIGHTS, MODEL_CONFIG, TOKENIZER))
    if graph and is_whole and is_current(graph):
        return graph
    cause = f"its {name} was not exported from its present weights" if graph else f"it has no {name}"
    if backend in GRAPHS:
        raise PSTError(f"{model} cannot run on the backend {backend}: {cause}. Run `pst-hf export` on it.")
    if graph:
        logger.warning(f"Running {model} with torch, because {cause}. `pst-hf export` makes a new one.")
    return None


def weights_mark(weights: Path) -> str:
    """Hash the weights into the mark that a graph made from them carries in its metadata."""
    return f"pst-hf weights {file_hash(weights)}"


def is_current(graph: Path) -> bool:
    """Search a graph's bytes for the mark of its model's weights, which is faster than loading it."""
    if not graph.is_file() or not graph.stat().st_size:
        return False
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(weights_mark(graph.parents[1] / WEIGHTS).encode()) >= 0


def _has_gpu() -> bool:
    """Look for a GPU. Torch is asked only where a driver is installed, since it is slow to import."""
    return any(map(shutil.which, ("nvidia-smi", "rocm-smi"))) and distributed.device().type != "cpu"
