"""Turning a float ONNX graph into an int8 one whose scales are fixed, so that no text depends on its neighbours."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from onnxscript import ir, optimizer

from pst_hf.inference.backends import Inputs
from pst_hf.inference.onnx_backend import open_session

# A few channels of an encoder are far larger than the rest, and would leave those few of the 256 levels. So each is
# divided by this power of its range, and its weights are multiplied by the same (SmoothQuant; Xiao et al., 2023).
SMOOTHING = 0.7
# Weights get seven bits: without VNNI, the sums of eight-bit products saturate.
LARGEST_WEIGHT = 63
LARGEST_EMBEDDING = 127
RUNTIME_DOMAIN = "com.microsoft"


def quantize(model: ir.Model, examples: Iterable[Inputs]) -> None:
    """Rewrite the embeddings and the encoder's linear layers in place. The unpadded `examples` fix the scales."""
    tape, nodes = ir.tape.Tape(model.graph), list[Any](model.graph)
    products = [node for node in nodes if node.op_type == "MatMul" and _is_matrix(node.inputs[1])]
    del products[-1:]  # the head, which is small and decides every tag
    readers = defaultdict(list)
    for product in products:
        readers[product.inputs[0]].append(product)
    for activation, (lowest, highest) in _ranges(model, list(readers), examples).items():
        _quantize_products(tape, readers[activation], lowest, highest)
    for node in nodes:
        if node.op_type == "Gather" and _is_matrix(node.inputs[0]) and not node.attributes.get_int("axis"):
            levels, steps = _rounded(node.inputs[0].const_value.numpy(), LARGEST_EMBEDDING, axis=1)
            rows = tape.op("Gather", [_constant(tape, levels, np.int8), node.inputs[1]])
            scales = tape.op("Gather", [_constant(tape, steps), node.inputs[1]])
            floats = tape.op("Cast", [rows], {"to": ir.DataType.FLOAT})
            node.outputs[0].replace_all_uses_with(tape.op("Mul", [floats, scales]))
    model.opset_imports[RUNTIME_DOMAIN] = 1
    model.graph.sort()
    optimizer.remove_unused_nodes(model)


def _ranges(model: ir.Model, activations: list[Any], examples: Iterable[Inputs]) -> dict[Any, np.ndarray]:
    """Return for each of these activations the lowest and the highest value of every channel, with 0 between them."""
    graph = ir.to_proto(model)
    names = [graph.graph.output.add(name=each.name).name for each in activations]
    session, ranges = open_session(graph.SerializeToString()), dict[Any, np.ndarray]()
    for inputs in examples if names else ():
        found = session.run(names, {each.name: inputs[each.name] for each in session.get_inputs()})
        for activation, values in zip(activations, found, strict=True):
            rows = values.reshape(-1, values.shape[-1])
            rows = np.concatenate([rows, ranges.get(activation, np.zeros_like(rows[:1]))])
            ranges[activation] = np.stack([rows.min(axis=0), rows.max(axis=0)])
    return ranges


def _quantize_products(tape: ir.tape.Tape, products: list[Any], lowest: np.ndarray, highest: np.ndarray) -> None:
    """Quantize an activation whose channels have this range, and the linear layers that read it."""
    # A channel that the examples have left quiet may not stay so, and gets the room of an average one.
    largest = np.maximum(-lowest, highest)
    divisors = np.maximum(largest, max(np.median(largest), 1e-6)) ** SMOOTHING
    low, high = (lowest / divisors).min(), (highest / divisors).max()
    step = max(high - low, 1e-6) / 255
    scale, zero = _constant(tape, step), _constant(tape, round(-low / step), np.uint8)
    smoothed = tape.op("Mul", [products[0].inputs[0], _constant(tape, 1 / divisors)])
    quantized = tape.op("QuantizeLinear", [smoothed, scale, zero])
    for product in products:
        levels, steps = _rounded(product.inputs[1].const_value.numpy() * divisors[:, None], LARGEST_WEIGHT, axis=0)
        inputs = [quantized, _constant(tape, levels, np.int8), scale, _constant(tape, steps[0]), zero, None]
        # The runtime's operator also adds the bias, if that is all that happens to the product.
        replaced, (reader, *others) = product, product.outputs[0].consumers()
        bias = reader.inputs[1] if reader.op_type == "Add" and not others else None
        if bias is not None and bias.is_initializer() and bias.shape == [levels.shape[1]]:
            replaced, inputs = reader, [*inputs, bias]
        replaced.outputs[0].replace_all_uses_with(tape.op("MatMulIntegerToFloat", inputs, domain=RUNTIME_DOMAIN))


def _is_matrix(value: Any) -> bool:
    return value.is_initializer() and value.dtype == ir.DataType.FLOAT and len(value.shape) == 2


def _rounded(matrix: np.ndarray, largest: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a matrix as whole numbers, and what one is worth in each column or row."""
    steps = np.abs(matrix).max(axis=axis, keepdims=True).clip(1e-12) / largest
    return np.round(matrix / steps), steps


def _constant(tape: ir.tape.Tape, value: Any, dtype: type = np.float32) -> ir.Value:
    return tape.initializer(ir.tensor(np.asarray(value, dtype), name=f"int8_constant_{len(tape.initializers)}"))
