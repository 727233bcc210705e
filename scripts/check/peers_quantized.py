"""Compares the 8-bit codes and kernels with others'. scripts/check-peers runs it."""

import ctypes
import sys
from collections.abc import Iterator
from typing import Any

import gguf
import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import torch
from transformers.models.ibert.quant_modules import IntLayerNorm, IntSoftmax

library = ctypes.CDLL(sys.argv[1])
random = np.random.default_rng(1)
ROWS, COLS = 256, 768
X = 3 * random.standard_normal((ROWS, COLS), np.float32)

# A name, our codes and theirs, the largest difference allowed, and the share that may differ at all.
Comparison = tuple[str, np.ndarray, np.ndarray, float, float]


def ours(name: str, x: np.ndarray, y: np.ndarray, *more: np.ndarray | float) -> np.ndarray:
    def converted(value: np.ndarray | float) -> object:
        if isinstance(value, np.ndarray):
            return ctypes.c_void_p(value.ctypes.data)
        return ctypes.c_long(value) if isinstance(value, int) else ctypes.c_double(value)

    getattr(library, name)(*map(converted, (x, y, *np.atleast_2d(x).shape, *more)))
    return y


def by_onnx_runtime(operator: str, x: np.ndarray, *constants: Any, **attributes: Any) -> np.ndarray:
    make = onnx.helper
    given = [onnx.numpy_helper.from_array(np.array(c), f"c{i}") for i, c in enumerate(constants)]
    node = make.make_node(operator, ["x", *(each.name for each in given)], ["y"], **attributes)
    ends = [
        [make.make_tensor_value_info(name, make.np_dtype_to_tensor_dtype(kind), x.shape)]
        for name, kind in (("x", x.dtype), ("y", constants[-1].dtype))
    ]
    opsets = [make.make_opsetid("", 23), make.make_opsetid("com.microsoft", 1)]
    graph = make.make_graph([node], operator, ends[0], ends[1], given)
    model = make.make_model(graph, opset_imports=opsets, ir_version=11)
    return np.array(onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0])


def integer_codes() -> Iterator[Comparison]:
    for scale in (0.0625, 0.07, 7.0):
        near_ties = np.round(32 * X) / 2 * np.float32(scale)
        x = np.concatenate([X, near_ties])
        theirs = by_onnx_runtime("QuantizeLinear", x, np.float32(scale), np.uint8(101))
        codes = ours("to_uint8", x, np.zeros(x.shape, np.uint8), scale, 101)
        yield f"QuantizeLinear by {scale}", codes, theirs, 0, 0

    for cols, scale in ((8, 0.05), (197, 0.2), (4096, 0.1)):
        x = random.integers(0, 256, (ROWS, cols), np.uint8)
        coding = np.float32(scale), np.uint8(128), np.float32(1 / 256), np.uint8(0)
        theirs = by_onnx_runtime("QLinearSoftmax", x, *coding, domain="com.microsoft", opset=13)
        codes = ours("uint8_softmax", x, np.zeros_like(x), scale)
        yield f"QLinearSoftmax of {cols}", codes, theirs, 1, 1e-4


def q8_0() -> Iterator[Comparison]:
    kind = gguf.GGMLQuantizationType.Q8_0
    theirs = gguf.quantize(X, kind)
    blocks = ours("to_q8_0", X, np.zeros_like(theirs))
    # It has the factor and the ties of ggml's reference code, and we have those of its x86 code.
    yield "Q8_0 blocks", blocks.view(np.int8), theirs.view(np.int8), 1, 1e-4
    yield "Q8_0 scales", blocks.view(np.uint16)[:, ::17], theirs.view(np.uint16)[:, ::17], 0, 0
    values = ours("from_q8_0", theirs, np.zeros_like(X))
    yield "Q8_0 values", values, gguf.dequantize(theirs, kind), 0, 0


def float8() -> Iterator[Comparison]:
    every_code = np.arange(256, dtype=np.uint8)
    every_half = np.arange(65536, dtype=np.uint16).view(np.float16).astype(np.float32)
    for name, kind in {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}.items():
        values = ours(f"from_{name}", every_code, np.zeros(256, np.float32))
        yield f"{name} values", values, every_code.view(kind).astype(np.float32), 0, 0
        x = np.concatenate([every_half[~np.isnan(every_half)], X[0]])
        largest = float(ml_dtypes.finfo(kind).max)  # it does not saturate
        theirs = np.clip(x, -largest, largest).astype(kind).view(np.uint8)
        yield f"{name} codes", ours(f"to_{name}", x, np.zeros_like(theirs)), theirs, 0, 0


def i_bert() -> Iterator[Comparison]:
    """Its modules hold integers in floats, and round products past 2^24."""
    for scale in (0.1, 0.01, 0.001):
        q = np.rint(X[:, :128] / scale).astype(np.int32)
        logits = torch.tensor(q * scale, dtype=torch.float32)[None]
        softmax: Any = IntSoftmax
        theirs = 256 * softmax(8, quant_mode=True)(logits, torch.tensor([scale]))[0][0].numpy()
        codes = ours("integer_softmax", q, np.zeros(q.shape, np.uint8), scale)
        yield f"IntSoftmax by {scale}", codes, theirs, 1, 1e-3

    layer_norm: Any = IntLayerNorm
    module = layer_norm(COLS, 0, quant_mode=True)
    weight, bias = 1 + X[0] / 30, X[1] / 10
    module.weight.data, module.bias.data = torch.tensor(weight), torch.tensor(bias)
    for scale in (2.0**-11, 1e-5):
        q = np.rint(X / scale).astype(np.int32)
        x = torch.tensor(q * scale, dtype=torch.float32)[None]
        theirs = module(x, torch.tensor(scale))[0][0].numpy()
        steps = np.zeros(COLS, np.float32)
        y = ours("integer_layer_norm", q, np.zeros_like(q), int(module.shift), weight, bias, steps)
        yield f"IntLayerNorm by {scale:.1e}", y * steps, theirs, 1e-5, 1


def main() -> int:
    torch.set_grad_enabled(False)
    failures = 0
    for name, got, theirs, most, share in (*integer_codes(), *q8_0(), *float8(), *i_bert()):
        differ = (got != theirs) & ~(np.isnan(got) & np.isnan(theirs))
        largest = np.abs(got[differ].astype(np.float64) - theirs[differ]).max(initial=0)
        agree = largest <= most and differ.mean() <= share
        failures += not agree
        verdict = "ok  " if agree else "FAIL"
        print(f"{verdict} {name}: {differ.mean():.1e} of them differ, by up to {largest:.1e}")
    return failures


if __name__ == "__main__":
    sys.exit(main())
