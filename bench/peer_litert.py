"""LiteRT, on models of one operator, which its default delegate hands to XNNPACK."""

from importlib.metadata import version

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from problems import LOGIT_STEP, LOGIT_ZERO, Problem
from timing import PythonCall

VERSIONS = {"LiteRT": version("ai-edge-litert")}
OPERATORS = {
    "softmax": schema.BuiltinOperator.SOFTMAX,
    "log_softmax": schema.BuiltinOperator.LOG_SOFTMAX,
    "sigmoid": schema.BuiltinOperator.LOGISTIC,
    "dyt/bare": schema.BuiltinOperator.TANH,
}
TYPES = {
    "f32": schema.TensorType.FLOAT32,
    "f16": schema.TensorType.FLOAT16,
    "u8": schema.TensorType.UINT8,
}
X, Y = 0, 1


def model_of(p: Problem) -> bytes:
    code = OPERATORS[p.kernel]
    operator = schema.OperatorT(inputs=[X], outputs=[Y])
    if p.kernel == "softmax":
        operator.builtinOptionsType = schema.BuiltinOptions.SoftmaxOptions
        operator.builtinOptions = schema.SoftmaxOptionsT(beta=1.0)
    tensors = [schema.TensorT(shape=list(p.shape), type=TYPES[p.type], name=name) for name in "xy"]
    if p.type == "u8":
        tensors[X].quantization = schema.QuantizationParametersT(
            scale=[LOGIT_STEP], zeroPoint=[LOGIT_ZERO]
        )
        tensors[Y].quantization = schema.QuantizationParametersT(scale=[1 / 256], zeroPoint=[0])
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)],
        subgraphs=[
            schema.SubGraphT(tensors=tensors, inputs=[X], outputs=[Y], operators=[operator])
        ],
        buffers=[schema.BufferT()],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def prepare(p: Problem) -> PythonCall | None:
    if p.kernel not in OPERATORS or p.type not in TYPES:
        return None
    interpreter = Interpreter(model_content=model_of(p), num_threads=1)
    try:
        interpreter.allocate_tensors()
        interpreter.set_tensor(X, p.x)  # the only copy: a call reads and writes LiteRT's own arrays
        interpreter.invoke()
    except RuntimeError:
        if p.type == "f32":
            raise
        return None
    # The delegate has no log_softmax, and takes halves on some CPUs only. LiteRT's own kernels run then.
    delegated = any(node["op_name"] == "DELEGATE" for node in interpreter._get_ops_details())
    if not delegated and p.type == "f32" and p.kernel != "log_softmax":
        raise RuntimeError(f"LiteRT did not hand {p.name} to XNNPACK")

    def result() -> np.ndarray:
        interpreter.invoke()
        if not np.array_equal(interpreter.get_tensor(X), p.x):
            raise RuntimeError(f"LiteRT wrote over the input of {p.name}")
        return interpreter.get_tensor(Y)

    return PythonCall(interpreter.invoke, result)
