"""ggml, on graphs and plans that are made beforehand, and run from C."""

from collections.abc import Callable, Iterator

import numpy as np
from attention_problem import Attention
from errors import softmax
from ggml_graph import Ggml, Graph
from native import Library
from problems import MASKED, Problem, aligned, widened
from timing import Contestant

ELEMENTWISE = {"sigmoid": "sigmoid", "dyt/bare": "tanh"}  # which alone take halves

Form = tuple[Graph, np.ndarray]  # and where its result lies


def add_kernel(graph: Graph, p: Problem) -> bool:
    """False if ggml has no such kernel. The steps after the first work in place."""
    x, y = p.x, p.y
    groups, rows, cols = p.shape
    weight, bias = p.weights("weight"), p.weights("bias")

    def step(operator: str, *arguments: object) -> object:
        return graph.add(operator, y, *arguments)

    def group_norm() -> object:
        normal = step("group_norm", x.reshape(groups, rows, 1, cols), min(32, rows), 1e-5)
        gain, shift = (each[:rows].reshape(rows, 1, 1) for each in (weight, bias))
        return step("add", step("mul", normal, gain), shift)

    def cross_entropy() -> object:
        labels, one = aligned(np.zeros_like(x)), aligned(np.ones(1, np.float32))
        labels[..., 0] = 1
        graph.add("cross_entropy_loss", aligned(one), x, labels)
        return step("cross_entropy_loss_back", one, x, labels)

    kernels: dict[str, Callable[[], object]] = {
        **dict.fromkeys(ELEMENTWISE, lambda: step(ELEMENTWISE[p.kernel], x)),
        **dict.fromkeys(MASKED, lambda: step("soft_max_ext", x, aligned(p.mask()), 0.125, 0.0)),
        "softmax": lambda: step("soft_max", x),
        "softmax/softcap": lambda: step(
            "soft_max_ext", step("tanh", step("scale", x, 0.125 / 50)), None, 50.0, 0.0
        ),
        "layer_norm": lambda: step("add", step("mul", step("norm", x, 1e-5), weight), bias),
        "rms_norm": lambda: step("mul", step("rms_norm", x, 1e-5), weight),  # which ggml fuses
        "group_norm": group_norm,
        "softmax_backward": lambda: step(
            "soft_max_ext_back", p.array("addend", "f32"), aligned(softmax(x)), 1.0, 0.0
        ),
        "cross_entropy": cross_entropy,
    }
    if p.kernel not in (kernels if p.type == "f32" else ELEMENTWISE):
        return False
    kernels[p.kernel]()
    return True


def attention_forms(ggml: Ggml, p: Attention) -> Iterator[Form]:
    """The first is its flash attention, as llama.cpp calls it. Queries and output are floats."""
    q, k, v = p.arrays
    q = aligned(widened(q).astype(np.float32))
    mask = np.where(p.visible(), np.float32(0), np.float32(-np.inf))
    masks = [aligned(mask.astype(kind)) if p.causal else None for kind in (np.float16, np.float32)]
    layouts = [q]
    if p.queries == 1 and p.heads != p.key_heads:
        layouts.append(q.reshape(1, p.key_heads, -1, p.d))  # a group's heads as queries
    for queries in layouts:
        graph, out = Graph(ggml), aligned(np.zeros_like(queries.swapaxes(1, 2)))
        graph.add("flash_attn_ext", out, queries, k, v, masks[0], p.d**-0.5, 0.0, 0.0)
        yield graph, out.swapaxes(1, 2)
        if p.cache == "q8_0":  # whose blocks cannot be transposed
            continue

        graph, out = Graph(ggml), aligned(np.zeros_like(queries))
        scores = aligned(np.zeros((*queries.shape[:3], p.keys), np.float32))
        products = graph.add("mul_mat", scores, k, queries)
        weights = graph.add("soft_max_ext", scores, products, masks[1], p.d**-0.5, 0.0)
        graph.add("mul_mat", out, aligned(v.swapaxes(2, 3)), weights)
        yield graph, out


def forms(ggml: Ggml, library: Library, p: Problem | Attention) -> Iterator[Contestant]:
    """A model pays for starting a graph once, so the time of an empty graph is taken off."""

    def timer(graph: Graph) -> Callable[[int], float]:
        return library.timer_of_call(ggml.c.ggml_graph_compute, graph.nodes, graph.plan(), graph)

    if isinstance(p, Problem):
        if add_kernel(graph := Graph(ggml), p):
            yield Contestant.writing(p.y, timer(graph), timer(Graph(ggml)))
    elif not p.backward:
        for graph, out in attention_forms(ggml, p):
            yield Contestant.writing(out, timer(graph), timer(Graph(ggml)))
