"""A speaker network small enough for tests: random layers, pooled over time. `tiny_network.py FILE` writes one."""

import sys

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

FILTERS, HIDDEN, DIMENSION = 80, 48, 12
_rng = np.random.RandomState(0)
FIRST = (_rng.standard_normal((FILTERS, HIDDEN)) / FILTERS**0.5).astype(np.float32)
SECOND = (_rng.standard_normal((HIDDEN, DIMENSION)) / HIDDEN**0.5).astype(np.float32)
WESPEAKER = {"framework": "wespeaker"}


def forward(frames):
    """What the network computes, from (frames, filters)."""
    return np.maximum(frames @ FIRST[: frames.shape[1]], 0).mean(axis=0) @ SECOND


def write_network(path, input_name="feats", metadata=WESPEAKER, pooled=True, filters=FILTERS, weights_in=None):
    """`weights_in` names a second file, beside the first."""
    nodes = [
        helper.make_node("MatMul", [input_name, "first"], ["projected"]),
        helper.make_node("Relu", ["projected"], ["hidden"]),
        helper.make_node("ReduceMean", ["hidden"], ["mean"], axes=[1], keepdims=0),
        helper.make_node("MatMul", ["mean" if pooled else "hidden", "second"], ["embs"]),
    ]
    takes = helper.make_tensor_value_info(input_name, TensorProto.FLOAT, ["B", "T", filters])
    gives = helper.make_tensor_value_info("embs", TensorProto.FLOAT, ["B", *([] if pooled else ["T"]), DIMENSION])
    weights = [numpy_helper.from_array(FIRST[:filters], "first"), numpy_helper.from_array(SECOND, "second")]
    graph = helper.make_graph(nodes, "tiny", [takes], [gives], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 14)])
    helper.set_model_props(model, metadata)
    save(model, str(path), save_as_external_data=bool(weights_in), location=weights_in)
    return path


def write_convolutions(path, pads=0, outlier=1, opset=14):
    """Five convolutions, with groups, a residual, a dead channel and pooling. An `outlier` swamps the rest."""
    rng = np.random.default_rng(0)
    shapes = {"1": (16, FILTERS, 1), "2": (16, 16, 3), "3": (16, 4, 3), "4": (16, 16, 1), "5": (DIMENSION, 16, 1)}
    arrays = {f"w{name}": rng.standard_normal(shape) / np.prod(shape[1:]) ** 0.5 for name, shape in shapes.items()}
    arrays["bias"] = rng.standard_normal(16) / 4
    arrays["w2"][0] = 0
    arrays["w1"][1] *= outlier
    arrays["w2"][:, 1] /= outlier
    pooling = {"kernel_shape": [7], "strides": [7], "ceil_mode": 1, "count_include_pad": 1, "pads": [pads] * 2}
    nodes = [
        helper.make_node("Transpose", ["feats"], ["bands"], perm=[0, 2, 1]),
        helper.make_node("Conv", ["bands", "w1"], ["c1"]),
        helper.make_node("Conv", ["c1", "w2", "bias"], ["c2"], pads=[1, 1]),
        helper.make_node("Relu", ["c2"], ["r2"]),
        helper.make_node("Conv", ["r2", "w3"], ["c3"], pads=[1, 1], group=4),
        helper.make_node("Add", ["r2", "c3"], ["sum"]),
        helper.make_node("Relu", ["sum"], ["r3"]),
        helper.make_node("Conv", ["r3", "w4", "bias"], ["c4"]),
        helper.make_node("AveragePool", ["c4"], ["pooled"], **pooling),
        helper.make_node("Conv", ["pooled", "w5"], ["c5"]),
        helper.make_node("ReduceMean", ["c5"], ["embs"], axes=[2], keepdims=0),
    ]
    takes = helper.make_tensor_value_info("feats", TensorProto.FLOAT, ["B", "T", FILTERS])
    gives = helper.make_tensor_value_info("embs", TensorProto.FLOAT, ["B", DIMENSION])
    weights = [numpy_helper.from_array(array.astype(np.float32), name) for name, array in arrays.items()]
    graph = helper.make_graph(nodes, "convolutions", [takes], [gives], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)])
    helper.set_model_props(model, WESPEAKER)
    save(model, str(path))
    return path


if __name__ == "__main__":
    write_network(sys.argv[1])
