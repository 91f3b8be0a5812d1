"""Turning a float ONNX graph into an int8 one whose scales are fixed, so that no text depends on its neighbours."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from pst_hf.inference.backends import Inputs
from pst_hf.utils.telemetry import import_onnxruntime

# A few channels of an encoder are far larger than the rest, and would leave those few of the 256 levels. So each is
# divided by this power of its range, and its weights are multiplied by the same (SmoothQuant; Xiao et al., 2023).
SMOOTHING = 0.7
# Weights get seven bits: without VNNI, the sums of eight-bit products saturate.
LARGEST_WEIGHT = 63
LARGEST_EMBEDDING = 127
RUNTIME_DOMAIN = "com.microsoft"


class _Quantized(NamedTuple):
    """An activation's names in the graph, and what each of its channels was divided by."""

    values: str
    scale: str
    zero: str
    divisors: np.ndarray


def quantize(model: onnx.ModelProto, examples: Iterable[Inputs]) -> None:
    """Rewrite the embeddings and the encoder's linear layers in place. The unpadded `examples` fix the scales."""
    graph = _Graph(model.graph)
    products = [node for node in model.graph.node if node.op_type == "MatMul" and graph.is_matrix(node.input[1])]
    del products[-1:]  # the head, which is small and decides every tag
    ranges = _ranges(model, list(dict.fromkeys(node.input[0] for node in products)), examples)
    biases = {node.output[0]: graph.bias_after(node) for node in products}
    absorbed = {add.output[0] for add in biases.values() if add}
    inputs: dict[str, _Quantized] = {}
    for node in model.graph.node:
        if node.output[0] in biases:
            if (name := node.input[0]) not in inputs:
                inputs[name] = _quantize_activation(graph, name, *ranges[name])
            _quantize_product(graph, node, inputs[name], biases[node.output[0]])
        elif node.op_type == "Gather" and graph.is_matrix(node.input[0]) and _takes_rows(node):
            _quantize_lookup(graph, node)
        elif node.output[0] not in absorbed:
            graph.nodes.append(node)
    graph.write_back()
    model.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))


def _ranges(model: onnx.ModelProto, names: list[str], examples: Iterable[Inputs]) -> dict[str, np.ndarray]:
    """Return for each of these activations the lowest and the highest value of every channel, with 0 between them."""
    onnxruntime = import_onnxruntime()
    outputs, options = len(model.graph.output), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    del model.graph.output[outputs:]
    ranges: dict[str, np.ndarray] = {}
    for inputs in examples if names else ():
        found = session.run(names, {each.name: inputs[each.name] for each in session.get_inputs()})
        for name, values in zip(names, found, strict=True):
            rows = values.reshape(-1, values.shape[-1])
            rows = np.concatenate([rows, ranges.get(name, np.zeros_like(rows[:1]))])
            ranges[name] = np.stack([rows.min(axis=0), rows.max(axis=0)])
    return ranges


def _quantize_activation(graph: "_Graph", name: str, lowest: np.ndarray, highest: np.ndarray) -> _Quantized:
    # A channel that the examples have left quiet may not stay so, and gets the room of an average one.
    largest = np.maximum(-lowest, highest)
    divisors = np.maximum(largest, max(np.median(largest), 1e-6)) ** SMOOTHING
    low, high = (lowest / divisors).min(), (highest / divisors).max()
    step = max(high - low, 1e-6) / 255
    scale, zero = graph.constant(step), graph.constant(round(-low / step), np.uint8)
    smoothed = graph.add("Mul", name, graph.constant(1 / divisors))
    return _Quantized(graph.add("QuantizeLinear", smoothed, scale, zero), scale, zero, divisors)


def _quantize_product(graph: "_Graph", node: onnx.NodeProto, x: _Quantized, add: onnx.NodeProto | None) -> None:
    levels, steps = _rounded(graph.array(node.input[1]) * x.divisors[:, None], LARGEST_WEIGHT, axis=0)
    weight, scales = graph.constant(levels, np.int8), graph.constant(steps[0])
    inputs = [x.values, weight, x.scale, scales, x.zero, "", *([add.input[1]] if add else [])]
    graph.add("MatMulIntegerToFloat", *inputs, output=(add or node).output[0], domain=RUNTIME_DOMAIN)


def _takes_rows(gather: onnx.NodeProto) -> bool:
    return all(each.i == 0 for each in gather.attribute if each.name == "axis")


def _quantize_lookup(graph: "_Graph", node: onnx.NodeProto) -> None:
    levels, steps = _rounded(graph.array(node.input[0]), LARGEST_EMBEDDING, axis=1)
    rows = graph.add("Gather", graph.constant(levels, np.int8), node.input[1])
    scales = graph.add("Gather", graph.constant(steps), node.input[1])
    graph.add("Mul", graph.add("Cast", rows, to=onnx.TensorProto.FLOAT), scales, output=node.output[0])


def _rounded(matrix: np.ndarray, largest: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a matrix as whole numbers, and what one is worth in each column or row."""
    steps = np.abs(matrix).max(axis=axis, keepdims=True).clip(1e-12) / largest
    return np.round(matrix / steps), steps


class _Graph:
    """The new nodes and constants of a graph that is being rewritten."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._constants = {each.name: each for each in graph.initializer}
        self.nodes: list[onnx.NodeProto] = []

    def is_matrix(self, name: str) -> bool:
        found = self._constants.get(name)
        return found is not None and found.data_type == onnx.TensorProto.FLOAT and len(found.dims) == 2

    def array(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self._constants[name])

    def bias_after(self, product: onnx.NodeProto) -> onnx.NodeProto | None:
        """Find the node that adds a bias to a product, if nothing else reads that product."""
        readers = [node for node in self._graph.node if product.output[0] in node.input]
        if [node.op_type for node in readers] != ["Add"] or readers[0].input[1] not in self._constants:
            return None
        bias, weight = self._constants[readers[0].input[1]], self._constants[product.input[1]]
        return readers[0] if list(bias.dims) == weight.dims[1:] else None

    def constant(self, value: Any, dtype: type = np.float32) -> str:
        name = f"int8_constant_{len(self._constants)}"
        self._constants[name] = numpy_helper.from_array(np.asarray(value, dtype), name)
        return name

    def add(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        output = output or f"int8_value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def write_back(self) -> None:
        """Replace the graph's nodes, and keep only the constants that they read."""
        read = {name for node in self.nodes for name in node.input}
        for field in ("node", "initializer", "value_info"):
            self._graph.ClearField(field)
        self._graph.node.extend(self.nodes)
        self._graph.initializer.extend(each for name, each in self._constants.items() if name in read)
