"""Static quantisation of a network's convolutions to 8 bits, whatever its architecture.

Rounding is written into the graph as ONNX's QuantizeLinear and DequantizeLinear, from which onnxruntime makes integer
kernels. Its own quantiser does not correct the biases, which leaves four times the error with weights of 7 bits.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.errors import NotRun
from srekit.io.networks import Session, library

# x86 CPUs without VNNI add each two products in 16 bits. 2 · 255 · 64 fits, so no CPU saturates.
LARGEST_WEIGHT = 64
LARGEST_ACTIVATION = 255
LARGEST_BIAS = 2**30
TINY = 1e-12  # keeps a step above zero


def _summary(tensor: Floats) -> list[Floats]:
    """Return the lowest, highest and mean value of each channel of (1, channels, ...)."""
    return [measure(tensor.reshape(tensor.shape[1], -1), 1) for measure in (np.min, np.max, np.mean)]


def quantise(content: bytes, examples: Sequence[Floats]) -> bytes:
    """The examples, each (T, filters), give the activations' ranges. The first and last convolution stay exact."""
    onnx = library("onnx")
    model = onnx.load_model_from_string(content)
    graph = model.graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    layers = [node for node in graph.node if node.op_type == "Conv" and constants.keys() >= {*node.input[1:]}][1:-1]
    if not layers:
        raise NotRun("needs three or more convolutions")

    def constant(values: Any, kind: type) -> str:
        constants[key := f"int8/{len(constants)}"] = np.asarray(values, kind)
        return key

    def add(operator: str, *inputs: str, output: str = "") -> str:
        """onnxruntime puts the nodes in order."""
        output = output or f"int8/node{len(graph.node)}"
        graph.node.append(onnx.helper.make_node(operator, inputs, [output], axis=0))
        return output

    def rounded(values: Floats, steps: Floats, kind: type) -> str:
        """Each output channel has a step of its own."""
        integers = constant(np.rint(values.T / steps).T, kind)
        return add("DequantizeLinear", integers, constant(steps, np.float32), constant(0 * steps, kind))

    # A layer's output is rounded after its ReLU, if it has one.
    relus = {node.input[0]: node.output[0] for node in graph.node if node.op_type == "Relu"}
    names = sorted({own for node in layers for own in (node.input[0], relus.get(node.output[0], node.output[0]))})
    probed = onnx.ModelProto(graph={"output": [{"name": own} for own in names]})
    probed.MergeFrom(model)
    session = Session("int8", probed.SerializeToString())
    summaries = [list(map(_summary, session.tensors(names, frames))) for frames in examples]
    seen = dict(zip(names, map(np.array, zip(*summaries, strict=True)), strict=True))  # each (examples, 3, channels)
    steps = {own: (seen[own].max(initial=0) - seen[own].min(initial=0)) / LARGEST_ACTIVATION + TINY for own in names}

    for node in layers:
        weights = constants[node.input[1]]  # (outputs, inputs of a group, kernel...)
        bias = sum(map(constants.__getitem__, node.input[2:]))
        rows = weights.reshape(len(weights), -1)
        step = abs(rows).max(1) / LARGEST_WEIGHT + abs(bias) / steps[node.input[0]] / LARGEST_BIAS + TINY
        # Pooling over time averages out the noise of rounding, but not a shift. So the bias takes back the mean error.
        error = (np.rint(rows.T / step) * step).T - rows
        means = seen[node.input[0]][:, 2].mean(0).reshape(-1, weights.shape[1]).repeat(weights[0, 0].size, 1)
        bias -= (error * means.repeat(len(rows) // len(means), 0)).sum(1)
        node.input[1:] = rounded(weights, step, np.int8), rounded(bias, step * steps[node.input[0]], np.int32)

    for node in list(graph.node):
        if (own := node.output[0]) in steps:
            zero = np.rint(-seen[own].min(initial=0) / steps[own])
            scaling = constant(steps[own], np.float32), constant(zero, np.uint8)
            node.output[0] += "/exact"
            add("DequantizeLinear", add("QuantizeLinear", node.output[0], *scaling), *scaling, output=own)
        # Without padding this attribute means nothing, but it takes onnxruntime's pooling off its fast path.
        given = {attribute.name: attribute for attribute in node.attribute}
        if given.keys() >= {"count_include_pad", "pads"} and not any(given["pads"].ints):
            given["count_include_pad"].i = 0

    del graph.initializer[:]
    used = constants.keys() & {own for node in graph.node for own in node.input}
    graph.initializer.extend(onnx.numpy_helper.from_array(constants[key], key) for key in sorted(used))
    return model.SerializeToString()
