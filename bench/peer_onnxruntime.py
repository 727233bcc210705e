"""ONNX Runtime, on graphs of one operator or a short chain, with their arrays bound."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
from problems import LOGIT_STEP, LOGIT_ZERO, MASKED, Problem, narrowed
from timing import PythonCall

VERSIONS = {"ONNX Runtime": onnxruntime.__version__}
TYPES = {
    "f32": onnx.TensorProto.FLOAT,
    "f16": onnx.TensorProto.FLOAT16,
    "u8": onnx.TensorProto.UINT8,
}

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
        "softmax_top_k/5": [softmax, top_k],
        "softmax_top_k/50": [softmax, top_k],
        "top_k_gate/8": [top_k, softmax],
    }
    return chains.get(p.kernel)


def model_of(p: Problem, steps: list[Step]) -> bytes:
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
    graph = make.make_graph(nodes, p.kernel, [x], [y], constants)
    opsets = [make.make_opsetid("", 23), make.make_opsetid("com.microsoft", 1)]
    model = make.make_model(graph, opset_imports=opsets, ir_version=11)
    return bytes(model.SerializeToString())


def prepare(p: Problem) -> PythonCall | None:
    steps = steps_of(p) if p.type in TYPES else None
    if not steps:
        return None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(model_of(p, steps), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, TYPES[p.type], p.shape, p.x.ctypes.data)
    binding.bind_output("y", "cpu", 0, TYPES[p.type], p.result_shape, p.y.ctypes.data)

    def run() -> None:
        session.run_with_iobinding(binding)

    def result() -> np.ndarray:
        run()
        return p.y

    return PythonCall(run, result)
