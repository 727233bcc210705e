"""The implementations that compare.py times, each behind the same small interface."""

import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import entmax
import onnx
import onnxruntime
import torch

BUILD = Path(__file__).resolve().parent.parent / "build" / "bench" / "bench"
LARGEST = 2**25 + 2**16

native = ctypes.CDLL(str(BUILD / "libimplementations.so"))
native.bench_prepare.restype = ctypes.c_void_p
native.bench_seconds.restype = ctypes.c_double
native.bench_seconds.argtypes = [ctypes.c_void_p, ctypes.c_long]
native.bench_release.argtypes = [ctypes.c_void_p]
native.bench_backend.restype = native.bench_onednn_version.restype = ctypes.c_char_p

torch.set_num_threads(1)
torch.set_grad_enabled(False)


@cache
def pool(name: str) -> torch.Tensor:
    """The memory that every problem takes its array of this name from."""
    values = torch.randn(LARGEST, generator=torch.Generator().manual_seed(len(name)))
    if name == "underflow":  # most results are below the smallest normal float, or near it
        values = 8 * values - 95
        values[::64] = 0
    scales = {"normal": 3, "flat": 0.01, "weight": 0.05}
    values = values * scales.get(name, 1) + (1 if name == "weight" else 0)
    # Arrays start at different places in a page, as a model's do, and not all at its start.
    return values[272 * len(name) :]


@dataclass(frozen=True)
class Problem:
    kernel: str
    shape: tuple[int, int, int]
    data: str = "normal"
    bf16: bool = False
    misalignment: int = 0  # in elements

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2]

    def array(self, name: str) -> torch.Tensor:
        values = pool(name)[self.misalignment :][: self.size].view(self.shape)
        return values.bfloat16() if self.bf16 and name != "other" else values

    def weights(self, name: str) -> torch.Tensor:
        return pool(name)[: self.shape[2]]


@dataclass
class Contestant:
    seconds: Callable[[int], float]  # for that many calls
    result: Callable[[], torch.Tensor]


class NativeProblem(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_long) for name in ("groups", "rows", "cols")),
        ("bf16", ctypes.c_bool),
        *((name, ctypes.c_void_p) for name in ("x", "y", "other", "weight", "bias")),
    )


class NativeRunner:
    def __init__(self, implementation: str, p: Problem) -> None:
        self.arrays = [
            p.array(p.data),
            p.array("y"),
            p.array("other"),
            pool("weight"),
            pool("bias"),
        ]
        problem = NativeProblem(*p.shape, p.bf16, *(array.data_ptr() for array in self.arrays))
        self.handle = native.bench_prepare(
            implementation.encode(), p.kernel.encode(), ctypes.byref(problem)
        )

    def __del__(self) -> None:
        native.bench_release(self.handle)

    def seconds(self, calls: int) -> float:
        return float(native.bench_seconds(self.handle, calls))

    def result(self) -> torch.Tensor:
        self.seconds(1)
        return self.arrays[1]


Call = Callable[[], Any]


def pytorch_call(p: Problem, k: int | None = None) -> Call | None:
    x, y = p.array(p.data), p.array("y")
    weight, bias = p.weights("weight").to(x.dtype), p.weights("bias").to(x.dtype)
    cols = p.shape[2]
    calls: dict[str, Call] = {
        "softmax": lambda: torch._softmax(x, -1, False, out=y),
        "softmax/channels": lambda: torch._softmax(x, 1, False, out=y),
        "log_softmax": lambda: torch._log_softmax(x, -1, False, out=y),
        "sigmoid": lambda: torch.sigmoid(x, out=y),
        "dyt": lambda: torch.tanh(x, out=y),
        "layer_norm": lambda: torch.layer_norm(x, (cols,), weight, bias, 1e-5),
        "rms_norm": lambda: torch.rms_norm(x, (cols,), weight, 1e-5),
        "softmax_top_k/5": lambda: torch._softmax(x, -1, False, out=y).topk(min(5, cols)),
        "softmax_top_k/50": lambda: torch._softmax(x, -1, False, out=y).topk(min(50, cols)),
        "gumbel_softmax": lambda: torch.nn.functional.gumbel_softmax(x),
        "sparsemax": lambda: entmax.sparsemax(x, k=k),
        "entmax/1.5": lambda: entmax.entmax15(x, k=k),
    }
    return calls.get(p.kernel)


def onnxruntime_call(p: Problem) -> Call | None:
    operators: dict[str, tuple[str, list[str], dict[str, Any]]] = {
        "softmax": ("Softmax", [], {}),
        "softmax/channels": ("Softmax", [], {"axis": 1}),
        "log_softmax": ("LogSoftmax", [], {}),
        "sigmoid": ("Sigmoid", [], {}),
        "dyt": ("Tanh", [], {}),
        "layer_norm": ("LayerNormalization", ["weight", "bias"], {}),
        "rms_norm": ("RMSNormalization", ["weight"], {}),
    }
    if p.bf16 or p.kernel not in operators:
        return None
    name, weights, attributes = operators[p.kernel]
    make = onnx.helper
    graph = make.make_graph(
        [make.make_node(name, ["x", *weights], ["y"], **attributes)],
        name,
        *([make.make_tensor_value_info(each, onnx.TensorProto.FLOAT, p.shape)] for each in "xy"),
        [onnx.numpy_helper.from_array(p.weights(each).numpy(), each) for each in weights],
    )
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 23)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    binding = session.io_binding()
    y = p.array("y")
    binding.bind_input("x", "cpu", 0, onnx.TensorProto.FLOAT, p.shape, p.array(p.data).data_ptr())
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, p.shape, y.data_ptr())
    return lambda: session.run_with_iobinding(binding) or y


def seconds_of(call: Call, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return time.perf_counter() - start


def from_python(make: Callable[[Problem], Call | None], p: Problem) -> Contestant | None:
    """The time of the same call on a single element is taken off, as the cost of Python."""
    call, empty = make(p), make(replace(p, shape=(1, 1, 1)))
    if call is None or empty is None:
        return None
    return Contestant(lambda calls: seconds_of(call, calls) - seconds_of(empty, calls), call)


def best_k(p: Problem) -> int | None:
    """The entmax package sorts only the k largest, and doubles k until the support fits."""

    def seconds(k: int | None) -> float:
        call = pytorch_call(p, k)
        assert call
        return min(seconds_of(call, 1) for _ in range(5))

    return min((8, 16, 32, 100, 1000, None), key=seconds)


def enter(implementation: str, p: Problem) -> Contestant | None:
    """None if the implementation does not have the kernel for this type on this CPU."""
    if implementation == "PyTorch":
        k = best_k(p) if p.kernel in ("sparsemax", "entmax/1.5") else None
        return from_python(lambda each: pytorch_call(each, k), p)
    if implementation == "ONNX Runtime":
        return from_python(onnxruntime_call, p)
    runner = NativeRunner(implementation, p)
    return Contestant(runner.seconds, runner.result) if runner.handle else None


def versions() -> dict[str, str]:
    return {
        "oneDNN": native.bench_onednn_version().decode(),
        "PyTorch": torch.__version__,
        "ONNX Runtime": onnxruntime.__version__,
        "entmax": entmax.__version__,
    }
