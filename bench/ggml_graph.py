"""Loads the user's own build of ggml, and makes its graphs on NumPy's arrays."""

import ctypes
import weakref
from ctypes import c_bool, c_byte, c_float, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from problems import Q8_0

TYPES = {"float32": 0, "float16": 1, Q8_0.name: 8, "uint16": 30}  # the last holds a bf16's bits
CONTEXT_BYTES = 2**20  # for a graph and the headers of its tensors
SPARE_BYTES = 1024  # more than any version's plan or settings of a pool


class Settings(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


class Plan(ctypes.Structure):
    _fields_ = (("work_size", c_size_t), ("work", c_void_p), ("rest", c_byte * SPARE_BYTES))


class Ggml:
    def __init__(self, folder: Path) -> None:
        """Raises OSError or AttributeError if the folder does not have the shared libraries."""
        ctypes.CDLL(str(folder.resolve() / "libggml-base.so"))
        self.c = c = ctypes.CDLL(str(folder.resolve() / "libggml-cpu.so"))
        c.ggml_version.restype = ctypes.c_char_p
        c.ggml_graph_plan.restype = Plan
        self.version: str = c.ggml_version().decode()
        c.ggml_cpu_init()
        # Without a pool, each run of a graph would make one.
        settings = ctypes.create_string_buffer(SPARE_BYTES)
        c.ggml_threadpool_params_init(settings, 1)
        self.pool = self.new("threadpool_new", settings)

    def new(self, name: str, *arguments: object) -> c_void_p:
        function = getattr(self.c, f"ggml_{name}")
        function.restype = c_void_p
        return c_void_p(function(*(c_float(a) if isinstance(a, float) else a for a in arguments)))


class Graph:
    """Each tensor lies in a dense array that starts at a cache line, so nothing is copied."""

    def __init__(self, ggml: Ggml) -> None:
        self.ggml = ggml
        self.context = ggml.new("init", Settings(CONTEXT_BYTES, None, True))
        self.nodes = ggml.new("new_graph", self.context)
        self.owned: list[object] = []
        weakref.finalize(self, ggml.c.ggml_free, self.context)

    def place(self, tensor: c_void_p, array: np.ndarray) -> c_void_p:
        address = c_void_p(array.ctypes.data)
        buffer = self.ggml.new("backend_cpu_buffer_from_ptr", address, c_size_t(array.nbytes))
        weakref.finalize(self, self.ggml.c.ggml_backend_buffer_free, buffer)
        self.ggml.c.ggml_backend_tensor_alloc(buffer, tensor, address)
        self.owned.append(array)
        return tensor

    def input(self, array: np.ndarray) -> c_void_p:
        sizes = (c_int64 * array.ndim)(*array.shape[::-1])
        if array.dtype == Q8_0:
            sizes[0] *= 32  # ggml counts values, and not blocks
        kind = TYPES[array.dtype.name]
        return self.place(self.ggml.new("new_tensor", self.context, kind, array.ndim, sizes), array)

    def add(self, operator: str, output: np.ndarray, *arguments: object) -> c_void_p:
        """Appends a node. An array among the arguments becomes an input."""
        given = [self.input(a) if isinstance(a, np.ndarray) else a for a in arguments]
        node = self.place(self.ggml.new(operator, self.context, *given), output)
        self.ggml.c.ggml_build_forward_expand(self.nodes, node)
        return node

    def plan(self) -> object:
        """Returns what ggml_graph_compute takes beside the nodes, for one thread."""
        plan = self.ggml.c.ggml_graph_plan(self.nodes, 1, self.ggml.pool)
        work = np.empty(plan.work_size + 64, np.uint8)
        plan.work = work.ctypes.data + -work.ctypes.data % 64
        self.owned += [plan, work]
        return ctypes.byref(plan)
