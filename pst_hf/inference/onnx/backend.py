"""Logits from ONNX Runtime. Nothing here imports torch or transformers."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from tokenizers import Tokenizer

from pst_hf.errors import PSTError
from pst_hf.inference.backends import Inputs
from pst_hf.inference.model_files import find_file
from pst_hf.inference.onnx.files import GRAPHS, WEIGHTS, has_mark, weights_mark
from pst_hf.inference.windows import WindowTokenizer
from pst_hf.utils import distributed
from pst_hf.utils.files import read_json
from pst_hf.utils.telemetry import import_onnxruntime

logger = logging.getLogger(__name__)

INSTALL_ADVICE = "Install pst-hf with its extra `onnx`"


class OnnxBackend:
    """Runs a graph on the CPU. Each core takes small batches of its own, which beats dividing every operator."""

    batch_tokens = 256

    def __init__(self, graph: Path, num_threads: int | None = None) -> None:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            str(graph),
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # on a CPU it is slower than the two operators it replaces
        )
        self.parallel_batches = num_threads or distributed.num_threads() or distributed.usable_cores()
        self._input_names = [each.name for each in self._session.get_inputs()]
        self.num_outputs: int = self._session.get_outputs()[0].shape[-1]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    @property
    def fingerprint(self) -> str:
        return ":".join(self.metadata[name] for name in ("backend", "source", "scales") if name in self.metadata)

    def __call__(self, batches: Iterable[Inputs]) -> Iterable[np.ndarray]:
        batches = list(batches)
        if len(batches) == 1:
            return [self._logits(batches[0])]
        with ThreadPoolExecutor(self.parallel_batches) as threads:
            return list(threads.map(self._logits, batches))

    def _logits(self, inputs: Inputs) -> np.ndarray:
        if "scales" not in self.metadata:
            return self._run(inputs)
        # Padding moves a float's last digit, which rounding to int8 can blow up. So each length is run by itself.
        lengths = inputs["attention_mask"].sum(axis=1)
        logits = np.zeros((*inputs["input_ids"].shape, self.num_outputs), dtype=np.float32)
        for length in np.unique(lengths):
            rows = lengths == length
            logits[rows, :length] = self._run({name: array[rows, :length] for name, array in inputs.items()})
        return logits

    def _run(self, inputs: Inputs) -> np.ndarray:
        inputs = {"token_type_ids": np.zeros_like(inputs["input_ids"]), **inputs}
        return self._session.run(["logits"], {name: inputs[name] for name in self._input_names})[0]


def load_graph(
    graph: Path, config_file: Path, tokenizer_file: Path, num_threads: int | None = None
) -> tuple[WindowTokenizer, OnnxBackend, list[str], list[str]]:
    """Load the tokenizer, the backend, the names of the outputs and the polarities, which make an `Extractor`."""
    with _loading(config_file):
        config = SimpleNamespace(**read_json(config_file))
        outputs = [config.id2label[str(index)] for index in range(len(config.id2label))]
    with _loading(tokenizer_file):
        tokenizer = Tokenizer.from_file(str(tokenizer_file))
    with _loading(graph, "Run `pst-hf export` again."):
        backend = OnnxBackend(graph, num_threads)
        max_length, pad_id = (int(backend.metadata[name]) for name in ("max_length", "pad_id"))
    if backend.num_outputs != len(outputs):
        raise PSTError(f"{config_file} names {len(outputs)} labels, but the model has {backend.num_outputs} outputs.")
    return WindowTokenizer(tokenizer, max_length, pad_id, config), backend, outputs, getattr(config, "polarities", [])


@contextmanager
def _loading(path: Path, advice: str = "Copy or download the model again.") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # `tokenizers` and ONNX Runtime raise nothing narrower
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise PSTError(f"cannot load {path}, which may be damaged: {cause}. {advice}") from error


def find_graph(
    model: str | Path, backend: str, use_cpu: bool, revision: str | None = None
) -> tuple[Path, Path, Path] | None:
    """Find the files for `load_graph`, or return None where torch is to run the model."""
    is_asked_for = backend in GRAPHS
    if not find_spec("onnxruntime"):
        if is_asked_for:
            raise PSTError(f"the backend {backend} needs ONNX Runtime. {INSTALL_ADVICE}.")
        return None
    if not is_asked_for and not use_cpu and _has_gpu():
        return None
    name = GRAPHS.get(backend, GRAPHS["onnx"])
    graph = find_file(model, name, revision)
    others = [find_file(model, each, revision) for each in (WEIGHTS, "config.json", "tokenizer.json")] if graph else []
    found = [path for path in (graph, *others) if path]
    if len(found) == 4 and has_mark(found[0], weights_mark(found.pop(1))):
        return found[0], found[1], found[2]
    cause = f"its {name} was not exported from its present weights" if graph else f"it has no {name}"
    if is_asked_for:
        raise PSTError(f"{model} cannot run on the backend {backend}: {cause}. Run `pst-hf export` on it.")
    if graph:
        logger.warning(f"Running {model} with torch, because {cause}. `pst-hf export` makes a new one.")
    return None


def _has_gpu() -> bool:
    """Look for a GPU. Torch is asked only where a driver is installed, since it is slow to import."""
    return any(map(shutil.which, ("nvidia-smi", "rocm-smi"))) and distributed.device().type != "cpu"
