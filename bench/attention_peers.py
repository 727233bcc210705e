"""The peers' attention, in each form that may be the fastest for a problem."""

import ctypes
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from attention_cases import Attention
from timing import PythonCall

VERSIONS = {"PyTorch": torch.__version__, "ONNX Runtime": onnxruntime.__version__}


def visible(p: Attention) -> torch.Tensor:
    return torch.ones(p.queries, p.keys, dtype=torch.bool).tril(p.keys - p.queries)


def pytorch(p: Attention) -> Iterator[PythonCall]:
    q, k, v = p.arrays
    q = q.to(k.dtype)
    mask = visible(p) if p.causal and p.queries != p.keys else None
    settings = {"attn_mask": mask, "is_causal": p.causal and mask is None, "enable_gqa": True}

    def call_on(queries: torch.Tensor, widens: bool) -> PythonCall:
        def run() -> torch.Tensor:
            arrays = [each.float() if widens else each for each in (queries, k, v)]
            return torch.nn.functional.scaled_dot_product_attention(*arrays, **settings)

        return PythonCall(run, lambda: run().reshape(q.shape).float().numpy())

    yield call_on(q, False)
    if p.cache != "f32" and p.queries > 1:
        yield call_on(q, True)
    if p.queries == 1 and p.heads != p.key_heads:
        yield call_on(q.reshape(1, p.key_heads, -1, p.d), False)  # a group's heads as queries


def pytorch_step(p: Attention) -> Iterator[PythonCall]:
    """Both passes, of which the result is dq."""
    torch.set_num_threads(p.threads)

    def call_in(dtype: torch.dtype) -> PythonCall:
        leaves = [each.detach().requires_grad_() for each in p.arrays]

        def run() -> torch.Tensor:
            q, k, v = (each.to(dtype) for each in leaves)
            out = torch.nn.functional.scaled_dot_product_attention(
                q, k, v, is_causal=p.causal, enable_gqa=True
            )
            return torch.autograd.grad(out, leaves, p.dout.to(dtype))[0]

        return PythonCall(run, lambda: run().float().numpy())

    yield call_in(torch.float32)
    if p.cache != "f32":
        yield call_in(p.arrays[1].dtype)


def onnx_call(
    operator: str, inputs: dict[str, Any], like: Any, in_place: int = 0, **attributes: Any
) -> PythonCall:
    """An input of None is absent. `in_place` of them, after the first three, are outputs too."""
    make = onnx.helper
    given = {name: np.ascontiguousarray(a) for name, a in inputs.items() if a is not None}
    outputs = {"out": np.empty_like(like, order="C")}
    outputs |= {f"new_{name}": given[name] for name in list(inputs)[3 : 3 + in_place]}

    def described(arrays: dict[str, Any]) -> list[Any]:
        return [
            make.make_tensor_value_info(n, make.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for n, a in arrays.items()
        ]

    node = make.make_node(
        operator, [n if n in given else "" for n in inputs], outputs, **attributes
    )
    graph = make.make_graph([node], operator, described(given), described(outputs))
    opsets = [make.make_opsetid("", 23), make.make_opsetid("com.microsoft", 1)]
    model = make.make_model(graph, opset_imports=opsets, ir_version=11)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    binding = session.io_binding()
    for arrays, bind in ((given, binding.bind_input), (outputs, binding.bind_output)):
        for name, a in arrays.items():
            bind(name, "cpu", 0, a.dtype, a.shape, a.ctypes.data)

    def result() -> Any:
        session.run_with_iobinding(binding)
        out, d = (
            outputs["out"],
            given["k"].shape[-1] if in_place == 0 else given["past_k"].shape[-1],
        )
        return out if out.ndim == 4 else out.reshape(1, out.shape[1], -1, d).swapaxes(1, 2)

    return PythonCall(lambda: session.run_with_iobinding(binding), result)


def onnx_runtime(p: Attention) -> Iterator[PythonCall]:
    k, v = (each.numpy() for each in p.arrays[1:])
    q = p.arrays[0].numpy().astype(k.dtype)

    def by_token(a: Any) -> Any:
        return a[:, :, -p.queries :].swapaxes(1, 2).reshape(1, p.queries, -1)

    mask = visible(p).numpy() if p.causal and p.queries != p.keys else None
    causal = int(p.causal and mask is None)
    yield onnx_call("Attention", {"q": q, "k": k, "v": v, "mask": mask}, q, is_causal=causal)
    contrib: dict[str, Any] = {"domain": "com.microsoft", "num_heads": p.heads}
    if p.heads == p.key_heads and p.cache == "f32" and mask is None:
        inputs = {"q": by_token(q), "k": k, "v": v}
        yield onnx_call("MultiHeadAttention", inputs, by_token(q), unidirectional=causal, **contrib)
    if p.causal or p.queries == 1:
        inputs = {"q": by_token(q), "k": by_token(k), "v": by_token(v), "past_k": k, "past_v": v}
        inputs |= {"last": np.int32([p.keys - 1]), "total": np.int32([p.keys])}
        yield onnx_call(
            "GroupQueryAttention", inputs, by_token(q), 2, kv_num_heads=p.key_heads, **contrib
        )


class Ggml:
    """The user's own build, from the folder that has its shared libraries."""

    class Settings(ctypes.Structure):
        _fields_ = (
            ("size", ctypes.c_size_t),
            ("buffer", ctypes.c_void_p),
            ("no_alloc", ctypes.c_bool),
        )

    class Plan(ctypes.Structure):
        _fields_ = (
            ("work_size", ctypes.c_size_t),
            ("work", ctypes.c_void_p),
            ("rest", ctypes.c_byte * 256),
        )

    def __init__(self, folder: Path) -> None:
        ctypes.CDLL(str(folder / "libggml-base.so"))
        self.c = c = ctypes.CDLL(str(folder / "libggml-cpu.so"))
        for name in ("init", "new_tensor_3d", "get_data", "flash_attn_ext", "new_graph"):
            getattr(c, f"ggml_{name}").restype = ctypes.c_void_p
        c.ggml_version.restype = ctypes.c_char_p
        c.ggml_graph_plan.restype = self.Plan
        VERSIONS["ggml"] = c.ggml_version().decode()

    def __call__(self, p: Attention) -> Iterator[PythonCall]:
        c, pointer, real = self.c, ctypes.c_void_p, ctypes.c_float
        mask = torch.zeros(1, 1, p.queries, p.keys).masked_fill(~visible(p), -torch.inf).half()
        size = 2 * sum(a.nbytes for a in (*p.arrays, mask)) + 2**22
        context = pointer(c.ggml_init(self.Settings(size, None, False)))

        def tensor_of(a: torch.Tensor) -> ctypes.c_void_p:
            sizes = map(ctypes.c_int64, a.shape[:0:-1])
            made = pointer(c.ggml_new_tensor_3d(context, int(a.dtype == torch.float16), *sizes))
            ctypes.memmove(c.ggml_get_data(made), a.data_ptr(), a.nbytes)
            return made

        inputs = [*map(tensor_of, p.arrays), tensor_of(mask) if p.causal else None]
        node = pointer(c.ggml_flash_attn_ext(context, *inputs, real(p.d**-0.5), real(0), real(0)))
        graph = pointer(c.ggml_new_graph(context))
        c.ggml_build_forward_expand(graph, node)
        plan = c.ggml_graph_plan(graph, 1, None)
        work = ctypes.create_string_buffer(plan.work_size)

        def run() -> None:
            plan.work = ctypes.addressof(work)
            c.ggml_graph_compute(graph, ctypes.byref(plan))

        def result() -> Any:
            run()
            out = ctypes.cast(c.ggml_get_data(node), ctypes.POINTER(real))
            return np.ctypeslib.as_array(out, (1, p.queries, p.heads, p.d)).swapaxes(1, 2).copy()

        weakref.finalize(run, c.ggml_free, context)
        yield PythonCall(run, result)
