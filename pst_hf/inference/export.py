"""Writing a model's ONNX graphs, and checking them against torch before they count."""

import logging
import random
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel

from pst_hf.data import sample
from pst_hf.data.starter import read_corpus
from pst_hf.errors import PSTError, first_line, require_extra
from pst_hf.inference.backends import Inputs, padded
from pst_hf.inference.extractor import Extractor, Prediction
from pst_hf.inference.onnx_backend import GRAPHS, import_onnxruntime, load_graph, weights_mark
from pst_hf.inference.windows import WindowTokenizer, reads_token_types
from pst_hf.models.bilstm import BiLSTMForTokenClassification
from pst_hf.models.folder import TOKENIZER, WEIGHTS, RunFolder
from pst_hf.models.loading import load_tokenizer, load_trained
from pst_hf.utils.files import digest, read_json_lines, replacing

PACKAGES = ("onnx", "onnxscript", "onnxruntime")
MAX_FLOAT_DIFFERENCE = 2e-3
MIN_INT8_AGREEMENT = 0.97
MAX_GRAPH_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the nodes
# The scales of int8 are fixed on so many texts from each of the pool, the labels and the starter corpus.
CALIBRATION_TEXTS = 100


def missing_packages() -> list[str]:
    return [name for name in PACKAGES if not find_spec(name)]


def check_can_export() -> None:
    require_extra("onnx", "exporting", *PACKAGES)


def export(folder: Path) -> str:
    """Write and check the float and the int8 graph of a model, and describe them. Both appear, or neither."""
    check_can_export()
    import_onnxruntime()  # before torch's exporter can import it with telemetry on
    from onnxscript import ir

    from pst_hf.inference.int8 import quantize

    if not folder.is_dir():
        raise PSTError(f"there is no model folder {folder}. Fetch a Hub model first, with `hf download --local-dir`.")
    tokenizer, model = load_tokenizer(str(folder)), load_trained(folder)
    if isinstance(model, BiLSTMForTokenClassification):
        raise PSTError(f"{folder} is a BiLSTM, which cannot be exported. It runs on torch.")
    if lacking := [name for name in (WEIGHTS, TOKENIZER) if not (folder / name).is_file()]:
        raise PSTError(f"{folder} has no {lacking[0]}. Save the model again with transformers' save_pretrained.")
    if 4 * model.num_parameters() > MAX_GRAPH_BYTES:
        raise PSTError(f"{folder} is too large to export: one ONNX file holds at most 2 GB.")
    run, extractor = RunFolder(folder), Extractor.from_model(model, tokenizer)
    if run.started:
        run.claim(*GRAPHS.values())
    # Sentences like those that the model will read, and a text that fills a window.
    sentences = run.texts("validation") or [row["text"] for row in read_json_lines(sample.TEST_FILE)]
    texts = [*(text[:2000] for text in sentences[:200]), "a " * 200]
    expected, windows, graph = extractor.predict(texts), extractor.tokenizer, _trace(model)
    graph.metadata_props.update(backend="onnx", source=weights_mark(folder / WEIGHTS))
    graph.metadata_props.update(max_length=str(windows.max_length), pad_id=str(windows.pad_id))
    (folder / "onnx").mkdir(exist_ok=True)
    with replacing(folder / GRAPHS["onnx"]) as floats, replacing(folder / GRAPHS["onnx-int8"]) as integers:
        ir.save(graph, floats)
        report = _check(floats, "onnx", texts, expected)
        quantize(graph, examples := _calibration_inputs(run, windows))
        scales = digest([each["input_ids"].tolist() for each in examples])
        graph.metadata_props.update(backend="onnx-int8", scales=scales)
        ir.save(graph, integers)
        return f"{report}\n{_check(integers, 'onnx-int8', texts, expected)}"


def _calibration_inputs(run: RunFolder, tokenizer: WindowTokenizer) -> list[Inputs]:
    """Draw the sequences that fix the scales of int8: sentences like those the model will read, and one long text."""
    rng, sources = random.Random(0), [run.texts("pool"), run.texts("train"), [r["text"] for r in read_corpus()]]
    texts = [text for source in sources for text in rng.sample(source, min(len(source), CALIBRATION_TEXTS))]
    ids = tokenizer.beginnings([*texts, " ".join(texts)])
    type_ids = list(map(tokenizer.token_types, ids))
    return [padded([index], ids, tokenizer.pad_id, type_ids) for index in range(len(ids))]


def _check(graph: Path, backend: str, texts: list[str], expected: list[Prediction]) -> str:
    """Refuse a graph that is too far from torch's predictions. Otherwise say how close it is."""
    extractor, folder = Extractor(*load_graph(graph)), graph.parents[1]
    found = extractor.predict(texts)
    if [each.offsets for each in found] != [each.offsets for each in expected]:
        raise PSTError(f"{folder}: tokenizer.json alone does not tokenize as transformers does. Save it again.")
    ours, theirs = (np.concatenate([each.logits for each in side]) for side in (found, expected))
    difference = np.abs(ours - theirs).max()
    same_tags = (extractor.task.choices(ours) == extractor.task.choices(theirs)).all(axis=1).mean()
    if backend == "onnx" and not difference <= MAX_FLOAT_DIFFERENCE:
        raise PSTError(f"the graph's logits differ from torch's by {difference:.2g}. It is not kept.")
    if backend == "onnx-int8" and same_tags < MIN_INT8_AGREEMENT:
        raise PSTError(f"in int8 only {same_tags:.1%} of tokens keep their tag. No graph is kept.")
    closeness = f"logits within {difference:.2g} of torch's, and the same tag on {same_tags:.2%} of tokens"
    return f"{folder / GRAPHS[backend]}: {graph.stat().st_size / 1e6:,.1f} MB; {closeness}"


def _trace(model: PreTrainedModel) -> Any:
    names = ["input_ids", "attention_mask", *["token_type_ids"] * reads_token_types(model.config)]
    model.set_attn_implementation("eager")
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                model.eval(),
                kwargs={name: torch.ones((2, 7), dtype=torch.long) for name in names},
                input_names=names,
                output_names=["logits"],
                dynamic_shapes={name: {0: "batch_size", 1: "sequence_length"} for name in names},
                dynamo=True,
                opset_version=20,  # the first with GELU as one operator
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = first_line(error.__cause__ or error)
        raise PSTError(f"torch cannot export this {model.config.model_type} model: {cause}") from error
    finally:
        logging.disable(disabled)
    # The graph and its nodes hold stack traces, with the paths of the machine that exported.
    for part in (program.model.graph, *program.model.graph):
        part.metadata_props.clear()
    return program.model
