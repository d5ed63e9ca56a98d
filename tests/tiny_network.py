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


if __name__ == "__main__":
    write_network(sys.argv[1])
