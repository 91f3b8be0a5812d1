"""Writing a model's ONNX graphs, and checking them against torch before they count."""

import logging
import random
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel

from pst_hf.data import sample
from pst_hf.data.starter import read_corpus
from pst_hf.errors import PSTError
from pst_hf.inference.backends import Inputs
from pst_hf.inference.extractor import Extractor, Prediction
from pst_hf.inference.onnx.backend import INSTALL_ADVICE, load_graph
from pst_hf.inference.onnx.files import GRAPHS, WEIGHTS, weights_mark
from pst_hf.inference.torch_backend import window_tokenizer
from pst_hf.inference.windows import WindowTokenizer, reads_token_types
from pst_hf.models.bilstm import BiLSTMForTokenClassification
from pst_hf.models.folder import RunFolder, data_file
from pst_hf.models.loading import load_tokenizer, load_trained
from pst_hf.utils.files import digest, read_json_lines, replacing
from pst_hf.utils.telemetry import import_onnxruntime

MAX_FLOAT_DIFFERENCE = 2e-3
MIN_INT8_AGREEMENT = 0.97
MAX_GRAPH_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the nodes
# The scales of int8 are fixed on so many texts from each of the pool, the labels and the starter corpus.
CALIBRATION_TEXTS = 100


@dataclass(frozen=True)
class Check:
    """The result of comparing a graph with torch: the largest gap in a logit, and the share of equal tags."""

    file: str
    megabytes: float
    largest_difference: float
    same_tags: float


def missing_packages() -> list[str]:
    return [name for name in ("onnx", "onnxscript", "onnxruntime") if not find_spec(name)]


def check_can_export() -> None:
    if missing := missing_packages():
        raise PSTError(f"exporting needs {', '.join(missing)}. {INSTALL_ADVICE}.")


def export(folder: Path) -> list[Check]:
    """Write and check the float and the int8 graph of a model. Both appear, or neither."""
    check_can_export()
    if not folder.is_dir():
        raise PSTError(f"there is no model folder {folder}. Fetch a Hub model first, with `hf download --local-dir`.")
    tokenizer, model = load_tokenizer(str(folder)), load_trained(folder)
    if isinstance(model, BiLSTMForTokenClassification):
        raise PSTError(f"{folder} is a BiLSTM, which cannot be exported. It runs on torch.")
    if lacking := [name for name in (WEIGHTS, "tokenizer.json") if not (folder / name).is_file()]:
        raise PSTError(f"{folder} has no {lacking[0]}. Save the model again with transformers' save_pretrained.")
    if 4 * model.num_parameters() > MAX_GRAPH_BYTES:
        raise PSTError(f"{folder} is too large to export: one ONNX file holds at most 2 GB.")
    run, windows = RunFolder(folder), window_tokenizer(tokenizer)
    texts = _check_texts(run)
    expected = Extractor.from_model(model, tokenizer).predict(texts)
    metadata = {"source": weights_mark(folder / WEIGHTS), "max_length": windows.max_length, "pad_id": windows.pad_id}
    if run.started:
        run.claim(*GRAPHS.values())
    (folder / "onnx").mkdir(exist_ok=True)
    with ExitStack() as stack:
        paths = {backend: stack.enter_context(replacing(folder / name)) for backend, name in GRAPHS.items()}
        examples = _calibration_inputs(run, window_tokenizer(tokenizer, model.config))
        _write_graphs(model, {name: str(value) for name, value in metadata.items()}, paths, examples)
        floats, integers = checks = [_check(folder, backend, path, texts, expected) for backend, path in paths.items()]
        if not floats.largest_difference <= MAX_FLOAT_DIFFERENCE:
            raise PSTError(
                f"the graph's logits differ from torch's by {floats.largest_difference:.2g}. It is not kept."
            )
        if integers.same_tags < MIN_INT8_AGREEMENT:
            raise PSTError(f"in int8 only {integers.same_tags:.1%} of tokens keep their tag. No graph is kept.")
    return checks


def _check_texts(run: RunFolder) -> list[str]:
    """Choose the texts to compare on: the model's validation sentences if any, and one that fills a window."""
    own = run.path / "data" / "validation.jsonl"
    texts = [
        row["text"][:2000] for row in read_json_lines(own if run.finished and own.is_file() else sample.TEST_FILE)
    ]
    return [*texts[:200], "a " * 200]


def _calibration_inputs(run: RunFolder, tokenizer: WindowTokenizer) -> list[Inputs]:
    """Draw the sequences that fix the scales of int8: sentences like those the model will read, and one long text."""
    own = [name for name in map(data_file, ("pool", "train")) if run.finished and (run.path / name).is_file()]
    rng, texts = random.Random(0), list[str]()
    for rows in [*map(run.read_rows, own), read_corpus()]:
        texts += [row["text"] for row in rng.sample(rows, min(len(rows), CALIBRATION_TEXTS))]
    inputs = []
    for tokens in tokenizer.tokenize([*texts, " ".join(texts)]):
        ids = tokenizer.with_special_tokens(tokens.ids[: tokenizer.max_content_length])
        rows_by_name = {
            "input_ids": ids,
            "attention_mask": [1] * len(ids),
            "token_type_ids": tokenizer.token_types(ids),
        }
        inputs.append({name: np.array([row], dtype=np.int64) for name, row in rows_by_name.items()})
    return inputs


def _check(folder: Path, backend: str, graph: Path, texts: list[str], expected: Sequence[Prediction]) -> Check:
    extractor = Extractor(*load_graph(graph, folder / "config.json", folder / "tokenizer.json"))
    found = extractor.predict(texts)
    if [each.offsets for each in found] != [each.offsets for each in expected]:
        raise PSTError(f"{folder}: tokenizer.json alone does not tokenize as transformers does. Save it again.")
    ours, theirs = (np.concatenate([each.logits for each in side]) for side in (found, expected))
    same_tags = float((extractor.task.choices(ours) == extractor.task.choices(theirs)).all(axis=1).mean())
    return Check(GRAPHS[backend], graph.stat().st_size / 1e6, float(np.abs(ours - theirs).max()), same_tags)


def _write_graphs(
    model: PreTrainedModel, metadata: dict[str, str], paths: dict[str, Path], examples: list[Inputs]
) -> None:
    import onnx

    from pst_hf.inference.onnx.int8 import quantize

    import_onnxruntime()  # before torch's exporter can import it with telemetry on
    try:
        with _quiet():
            graph = _trace(model)
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise PSTError(f"torch cannot export this {model.config.model_type} model: {cause}") from error
    onnx.helper.set_model_props(graph, metadata | {"backend": "onnx"})
    paths["onnx"].write_bytes(graph.SerializeToString())
    quantize(graph, examples)
    scales = digest([each["input_ids"].tolist() for each in examples])
    onnx.helper.set_model_props(graph, metadata | {"backend": "onnx-int8", "scales": scales})
    paths["onnx-int8"].write_bytes(graph.SerializeToString())


def _trace(model: PreTrainedModel) -> Any:
    names = ["input_ids", "attention_mask", *["token_type_ids"] * reads_token_types(model.config)]
    inputs = {name: torch.ones((2, 7), dtype=torch.long) for name in names}
    model.set_attn_implementation("eager")
    program: Any = torch.onnx.export(
        model.eval(),
        kwargs=inputs,
        input_names=names,
        output_names=["logits"],
        dynamic_shapes={name: {0: "batch_size", 1: "sequence_length"} for name in names},
        dynamo=True,
        opset_version=20,  # the first with GELU as one operator
        verbose=False,
    )
    graph = program.model_proto
    # They hold stack traces, with the paths of the machine that exported.
    for part in (graph.graph, *graph.graph.node, *graph.graph.input, *graph.graph.output, *graph.graph.value_info):
        del part.metadata_props[:]
    return graph


@contextmanager
def _quiet() -> Iterator[None]:
    previous = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(previous)
