"""The fastest float32 matrix-multiply rate that any backend reaches on this machine, at an encoder's shapes."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from transformers import AutoConfig

from pst_hf.inference.onnx_backend import import_onnxruntime
from pst_hf.utils.distributed import usable_cores

ROWS = 1024  # the tokens in one of our forward passes


def layer_shapes(model: str) -> list[tuple[int, int]]:
    """The linear layers of a BERT-like encoder, as (inputs, outputs)."""
    config = AutoConfig.from_pretrained(model)
    narrow, wide = config.hidden_size, config.intermediate_size
    return [*[(narrow, narrow)] * 4, (narrow, wide), (wide, narrow)] * config.num_hidden_layers


def forward_flops_per_token(model: str) -> int:
    """Attention's own products, about 2% more on sentences, are left out."""
    return sum(2 * inputs * outputs for inputs, outputs in layer_shapes(model))


def gigaflops(model: str) -> dict[str, float]:
    """By backend, over the encoder's mix of layers, each at its best time."""
    torch.set_num_threads(usable_cores())
    shapes, rng = layer_shapes(model), np.random.default_rng(0)
    rates = {}
    for name, prepare in {"torch": _torch, "oneDNN": _onednn, "numpy": _numpy, "ONNX Runtime": _onnx}.items():
        best = {
            (k, n): _best_seconds(prepare(rng.random((ROWS, k), np.float32), rng.random((k, n), np.float32)))
            for k, n in set(shapes)
        }
        rates[name] = round(ROWS * forward_flops_per_token(model) / sum(best[shape] for shape in shapes) / 1e9, 1)
    return rates


def _best_seconds(product: Callable[[], Any]) -> float:
    time.sleep(0.2)  # the last backend's threads spin for a while
    seconds = []
    for _ in range(30):
        started = time.perf_counter()
        product()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def _torch(x: np.ndarray, weight: np.ndarray) -> Callable[[], Any]:
    return partial(torch.nn.functional.linear, torch.from_numpy(x), torch.from_numpy(weight.T.copy()))


def _onednn(x: np.ndarray, weight: np.ndarray) -> Callable[[], Any]:
    operands = (torch.from_numpy(each).to_mkldnn() for each in (x, weight.T.copy()))
    return partial(torch.nn.functional.linear, *operands)


def _numpy(x: np.ndarray, weight: np.ndarray) -> Callable[[], Any]:
    return partial(np.matmul, x, weight)


def _onnx(x: np.ndarray, weight: np.ndarray) -> Callable[[], Any]:
    inputs, outputs = ([onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "xy")
    nodes, constants = (
        [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])],
        [onnx.numpy_helper.from_array(weight, "w")],
    )
    graph = onnx.helper.make_graph(nodes, "product", inputs, outputs, constants)
    model = onnx.helper.make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid("", 18)])
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    return partial(onnxruntime.InferenceSession(model.SerializeToString(), options).run, None, {"x": x})
