"""ONNX Runtime, on graphs of one operator or a short chain, with their arrays bound."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import onnxruntime
from attention_problem import Attention
from problems import LOGIT_STEP, LOGIT_ZERO, MASKED, Problem, aligned, narrowed
from timing import PythonCall

VERSIONS = {"ONNX Runtime": onnxruntime.__version__}
TYPES = {
    "f32": onnx.TensorProto.FLOAT,
    "f16": onnx.TensorProto.FLOAT16,
    "u8": onnx.TensorProto.UINT8,
}

Arrays = dict[str, np.ndarray]
Step = tuple[str, list[np.ndarray], dict[str, Any]]  # an operator, its constants and attributes


def steps_of(p: Problem) -> list[Step] | None:
    def times(factor: float) -> Step:
        return "Mul", [np.array(factor, np.float32)], {}

    softmax: Step = ("Softmax", [], {})
    top_k: Step = ("TopK", [np.array(p.result_shape[2:], np.int64)], {})
    weight, bias = (narrowed(p.weights(name), p.type) for name in ("weight", "bias"))
    if p.type == "u8":
        coding = [np.float32(LOGIT_STEP), np.uint8(LOGIT_ZERO), np.float32(1 / 256), np.uint8(0)]
        attributes = {"domain": "com.microsoft", "opset": 13, "axis": -1}
        quantized: Step = ("QLinearSoftmax", [np.array(each) for each in coding], attributes)
        return [quantized] if p.kernel == "softmax" else None
    if p.kernel in MASKED:
        return [times(0.125), ("Add", [p.mask()], {}), softmax]
    chains: dict[str, list[Step]] = {
        "softmax": [softmax],
        "softmax/channels": [("Softmax", [], {"axis": 1})],
        "softmax/softcap": [times(0.125 / 50), ("Tanh", [], {}), times(50), softmax],
        "log_softmax": [("LogSoftmax", [], {})],
        "sigmoid": [("Sigmoid", [], {})],
        "dyt/bare": [("Tanh", [], {})],
        "layer_norm": [("LayerNormalization", [weight, bias], {})],
        "rms_norm": [("RMSNormalization", [weight], {})],
        "softmax_top_k/50": [softmax, top_k],
        "top_k_gate/8": [top_k, softmax],
    }
    return chains.get(p.kernel)


def graph_of(p: Problem, steps: list[Step]) -> Any:
    make = onnx.helper
    values = ["x", *(f"after_{nth}" for nth in range(1, len(steps))), "y"]
    nodes, constants = [], []
    for nth, (operator, arrays, attributes) in enumerate(steps):
        own = [onnx.numpy_helper.from_array(a, f"constant_{nth}_{i}") for i, a in enumerate(arrays)]
        inputs = [values[nth], *(constant.name for constant in own)]
        outputs = [values[nth + 1], *(["indices"] if operator == "TopK" else [])]
        nodes.append(make.make_node(operator, inputs, outputs, **attributes))
        constants += own
    x = make.make_tensor_value_info("x", TYPES[p.type], p.shape)
    y = make.make_tensor_value_info("y", TYPES[p.type], p.result_shape)
    return make.make_graph(nodes, p.kernel, [x], [y], constants)


def bound(graph: Any, inputs: Arrays, outputs: Arrays, result: np.ndarray) -> PythonCall:
    make = onnx.helper
    opsets = [make.make_opsetid("", 23), make.make_opsetid("com.microsoft", 1)]
    model = make.make_model(graph, opset_imports=opsets, ir_version=11).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for arrays, bind in ((inputs, binding.bind_input), (outputs, binding.bind_output)):
        for name, a in arrays.items():
            bind(name, "cpu", 0, a.dtype, a.shape, a.ctypes.data)

    def run(_owned: object = (inputs, outputs)) -> np.ndarray:  # the binding holds only addresses
        session.run_with_iobinding(binding)
        return result

    return PythonCall(run, run)


def prepare(p: Problem) -> PythonCall | None:
    steps = steps_of(p) if p.type in TYPES else None
    return bound(graph_of(p, steps), {"x": p.x}, {"y": p.y}, p.y) if steps else None


def shared(a: np.ndarray) -> np.ndarray:
    """The others' own array if it will do, since a copy would be colder in the cache than theirs."""
    return a if a.flags.c_contiguous and a.ctypes.data % 64 == 0 else aligned(a)


def attention_call(
    p: Attention, operator: str, inputs: dict[str, Any], in_place: int = 0, **attributes: Any
) -> PythonCall:
    """An input of None is absent. `in_place` of them, after the first three, are outputs too."""
    make = onnx.helper
    given = {name: shared(a) for name, a in inputs.items() if a is not None}
    out = aligned(np.zeros_like(given["q"]))
    outputs = {"out": out} | {f"new_{name}": given[name] for name in list(inputs)[3 : 3 + in_place]}

    def described(arrays: Arrays) -> list[Any]:
        return [
            make.make_tensor_value_info(n, make.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for n, a in arrays.items()
        ]

    names = [name if name in given else "" for name in inputs]
    node = make.make_node(operator, names, outputs, **attributes)
    graph = make.make_graph([node], operator, described(given), described(outputs))
    by_head = out if out.ndim == 4 else out.reshape(1, p.queries, -1, p.d).swapaxes(1, 2)
    return bound(graph, given, outputs, by_head)


def attention_forms(p: Attention) -> Iterator[PythonCall]:
    """Each operator that takes the problem."""
    if p.backward or p.cache not in TYPES:
        return
    q, k, v = p.arrays
    q = q.astype(k.dtype)

    def by_token(a: np.ndarray) -> np.ndarray:
        return a[:, :, -p.queries :].swapaxes(1, 2).reshape(1, p.queries, -1)

    mask = p.visible() if p.causal and p.queries != p.keys else None
    causal = int(p.causal and mask is None)
    yield attention_call(p, "Attention", {"q": q, "k": k, "v": v, "mask": mask}, is_causal=causal)
    contrib: dict[str, Any] = {"domain": "com.microsoft", "num_heads": p.heads}
    if p.heads == p.key_heads and p.cache == "f32" and mask is None:
        inputs = {"q": by_token(q), "k": k, "v": v}
        yield attention_call(p, "MultiHeadAttention", inputs, unidirectional=causal, **contrib)
    if p.causal or p.queries == 1:
        inputs = {"q": by_token(q), "k": by_token(k), "v": by_token(v), "past_k": k, "past_v": v}
        inputs |= {"last": np.int32([p.keys - 1]), "total": np.int32([p.keys])}
        yield attention_call(
            p, "GroupQueryAttention", inputs, 2, kv_num_heads=p.key_heads, **contrib
        )
