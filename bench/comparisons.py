"""What compare.py times, against what, and the ratios that we aim for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from problems import Problem

PEERS = ("oneDNN", "PyTorch", "ONNX Runtime", "LiteRT")
RUNTIMES = ("ONNX Runtime", "LiteRT")
ALGORITHMS = ("three_pass", "three_pass_recompute", "two_pass", "online")
WIDTHS = (64, 128, 256, 384, 512, 768, 1024, 1536, 2048, 2880, 3072, 4096, 5120, 8192)
ROW_COUNTS = (1, 2, 4, 8, 16, 32, 50, 64, 128)
SOFTMAX_ULP = 4  # the goal for its worst error
CATALOGUE = """
    sa_softmax sa_softmax_normalized stablemax power_softmax softplus_attention
    softplus_attention_reweight adaptive_temperature_softmax normalized_attention
    softmax_unified_max gumbel_activation sinkhorn inverted_softmax dynamic_inverted_softmax
    dual_inverted_softmax alibi kerple_log kerple_power hindsight_gumbel_noise arithmetic_sample
    dyt derf l2_normalize partial_rms_norm crms_norm deep_norm l1_layer_norm ngpt_update
    weight_standardization selu affine group_norm instance_norm batch_norm evonorm_s0 evonorm_b0
    top_k log_softmax_top_k entropy soft_top_k gated_rms_norm/before gated_rms_norm/after
    group_norm_silu elu_plus_one exp_features cosformer_features nalaformer_query_features
    nalaformer_key_features finish_linear_attention mala_weights inline_weights
"""


@dataclass(frozen=True)
class Goal:
    """At least this speed, or at most this time, against the fastest of the rivals."""

    rivals: tuple[str, ...]
    speed: float | None = None
    time: float | None = None


@dataclass(frozen=True)
class Case:
    table: str
    problem: Problem
    rivals: tuple[str, ...]  # implementations, or keys of `variants`
    goal: Goal | None = None
    label: str = ""
    variants: tuple[tuple[str, Problem], ...] = ()  # softnorm itself on other problems, by name

    @property
    def name(self) -> str:
        return f"{self.table}:{self.problem.name}"


def on(kernel: str, rows: int, cols: int, kind: str = "f32") -> Problem:
    return Problem(kernel, (1, rows, cols), kind)


def kernels() -> Iterator[Case]:
    def case(p: Problem, goal: Goal | None = None) -> Case:
        return Case("peers", p, PEERS, goal)

    speeds = {(4096, 8): 2, (1024, 64): 1.35, (384, 197): 1.15, (32, 4096): 1.1}
    for shape, speed in (speeds | {(1, 128256): 1.1, (8192, 4096): 1.25}).items():
        yield case(on("softmax", *shape), Goal(RUNTIMES, speed))
    yield case(on("softmax", 1, 2**25))
    yield case(Problem("softmax/channels", (8, 21, 128 * 128)), Goal(("oneDNN",), 1.3))
    for shape in [(4096, 8), (1024, 64), (32, 4096), (1, 128256), (8192, 4096)]:
        goal = Goal(("ONNX Runtime",), 1.1) if shape == (32, 4096) else None
        yield case(on("log_softmax", *shape), goal)
    yield case(on("sigmoid", 16, 4096), Goal(RUNTIMES, 1))
    yield case(on("dyt/bare", 16, 4096), Goal(RUNTIMES, 0.9))
    for kernel in ("layer_norm", "rms_norm"):
        for shape in [(512, 128), (128, 768), (32, 4096), (8192, 4096)]:
            yield case(on(kernel, *shape))
    for kernel in ("group_norm", "group_norm/channels_last"):
        yield case(Problem(kernel, (2, 320, 1024)))


def norms() -> Iterator[Case]:
    for kernel, speed in {"layer_norm": 1.3, "rms_norm": 1.1}.items():
        for rows in ROW_COUNTS:
            for cols in WIDTHS:
                yield Case("norms", on(kernel, rows, cols), ("oneDNN",), Goal(("oneDNN",), speed))


def calls() -> Iterator[Case]:
    def case(label: str, p: Problem, speed: float | None = None) -> Case:
        # Python's own cost would drown a small call.
        rivals = (*(PEERS if p.size >= 2**14 else ["oneDNN"]), "plain")
        return Case("calls", p, rivals, Goal(("PyTorch",), speed) if speed else None, label)

    for kernel, cols in {"softmax": 64, "rms_norm": 128, "layer_norm": 768}.items():
        yield case("One small call", on(kernel, 1, cols))
    yield case("Attention tile", on("state.update", 1, 64))
    for shape in [(32, 64), (512, 64), (64, 256)]:
        yield case("Attention tile", on("softmax_update", *shape))
    for shape in [(1, 128), (512, 128), (512, 256)]:
        yield case("Router", on("top_k_gate/8", *shape))
    for option in ("f16_mask", "keep", "softcap"):
        yield case("Scaled scores", on(f"softmax/{option}", 512, 64))
    for option in ("causal", "bias"):
        yield case("Scaled scores", Problem(f"softmax/{option}", (12, 512, 512)))
    speeds = {"softmax_top_k/5": 6, "softmax_top_k/50": 6, "gumbel_softmax": 12}
    for kernel in [*speeds, "sample_rows/top_p", "sparsemax", "entmax/1.5"]:
        yield case("Logits", on(kernel, 1, 128256), speeds.get(kernel))
    for kernel, rows in [("deepseek_v3", 1), ("deepseek_v3", 512), ("row_by_row", 512)]:
        router = on(f"route/{kernel}", rows, 256)
        yield Case("calls", router, ("plain",), Goal(("plain",), 5), "Router")
    for kernel in ("sample/packed_top_k_and_p", "penalize/short", "penalize/long", "add_at"):
        yield Case("calls", on(kernel, 1, 151936), ("plain",), None, "Logits")


def halves() -> Iterator[Case]:
    for kind in ("bf16", "f16"):
        for kernel in ("softmax", "log_softmax", "sigmoid", "dyt/bare", "layer_norm", "rms_norm"):
            p = on(kernel, 32, 4096, kind)
            floats = (("float", replace(p, type="f32")),)
            yield Case("halves", p, (*PEERS, "float"), Goal(("float",), time=1.25), "", floats)


def training() -> Iterator[Case]:
    def case(p: Problem, speed: float | None = None) -> Case:
        return Case("training", p, ("PyTorch",), Goal(("PyTorch",), speed) if speed else None)

    yield case(on("softmax_backward", 32, 4096), 1.15)
    yield case(on("softmax_backward", 1024, 64))
    for kernel in ("log_softmax", "sigmoid", "sparsemax", "entmax", "ssmax"):
        yield case(on(f"{kernel}_backward", 32, 4096))
    yield case(on("layer_norm_backward", 128, 768), 2)
    yield case(on("rms_norm_backward", 128, 768), 8)
    yield case(on("dyt_backward", 128, 768))
    for kernel in ("group_norm_backward", "batch_norm_training", "batch_norm_backward"):
        yield case(Problem(kernel, (2, 320, 1024)))
    yield case(on("cross_entropy", 256, 50257), 3.5)
    for kernel in ("sparsemax_loss", "distillation_loss", "siglip_loss"):
        yield case(on(kernel, 32, 4096))


def eight_bits() -> Iterator[Case]:
    for shape in [(384, 197), (32, 4096)]:
        p = on("softmax", *shape, "u8")
        yield Case("bytes", p, RUNTIMES, Goal(("ONNX Runtime",), 4))
        yield Case("bytes", replace(p, kernel="integer_softmax"), ())
    bare = on("rms_norm", 32, 4096)
    for codes in ("int8", "q8_0", "e4m3"):
        p = replace(bare, kernel=f"rms_norm/to_{codes}")
        steps = replace(bare, kernel=f"rms_norm/then_{codes}")
        for label, base, time in [
            ("Against `float`", bare, 2),
            ("Against its two steps", steps, 0.9),
        ]:
            goal = Goal(("base",), time=time) if codes != "e4m3" else None
            yield Case("options", p, ("base",), goal, label, (("base", base),))


def options() -> Iterator[Case]:
    def case(label: str, p: Problem, base: Problem, time: float | None) -> Case:
        goal = Goal(("base",), time=time) if time else None
        return Case("options", p, ("base",), goal, label, (("base", base),))

    shapes = [(4096, 8), (1024, 64), (384, 197), (32, 4096), (1, 128256)]
    overwritten = [on("softmax", *shape) for shape in [*shapes, (1, 2**22)]]
    overwritten += [on("log_softmax", *shape) for shape in shapes[-2:]]
    overwritten += [on(kernel, 128, 768) for kernel in ("layer_norm", "rms_norm")]
    for p in (replace(each, fresh=True) for each in overwritten):
        yield case("In place, against out of place", replace(p, in_place=True), p, 1.1)
    for p in [*(on("softmax", *shape) for shape in shapes), on("log_softmax", 32, 4096)]:
        yield case("A scale, against none", replace(p, kernel=f"{p.kernel}/scale"), p, 1.1)

    heads = Problem("softmax", (12, 512, 512))
    for label, kernel, time in [
        ("A causal range, against none", "softmax/causal_alone", 0.75),
        ("A scale and a causal range, against neither", "softmax/causal", 0.75),
        ("A scale and a dense bias, against neither", "softmax/bias", 1.3),
    ]:
        yield case(label, replace(heads, kernel=kernel), heads, time)

    batch, logits = on("softmax", 32, 4096), on("softmax", 1, 128256)
    fused, longest = on("add_rms_norm", 128, 768), on("softmax", 1, 2**25)
    yield case("Unaligned, against aligned", replace(batch, misaligned=True), batch, 2)
    yield case("Underflow, against none", replace(batch, data="underflow"), batch, 2)
    yield case("Against its two steps", fused, replace(fused, kernel="add_rms_norm/two_steps"), 0.9)
    yield case("Against `softmax`", replace(logits, kernel="sample_rows/top_p"), logits, 3)
    flat = replace(logits, kernel="sparsemax", data="flat")
    yield case("A flat row, against `softmax`", flat, logits, 6)
    qwen = on("softmax", 1, 151936)
    yield case("Against `softmax`", replace(qwen, kernel="sample/packed_top_k_and_p"), qwen, 1)
    for p in (on("log_softmax_top_k", 1, 151936), on("log_softmax_top_k", 512, 128)):
        yield case("Against `softmax_top_k`", p, replace(p, kernel="softmax_top_k/5"), 1.1)
    for shape in [(1, 4096), (32, 4096), (512, 128)]:
        for order in ("before", "after"):
            gated, apart = on(f"gated_rms_norm/{order}", *shape), on("sigmoid_and_rms_norm", *shape)
            yield case("Against a `sigmoid` and an `rms_norm`", gated, apart, 1.2)
    for name in ALGORITHMS:
        yield case("Against `softmax`", replace(longest, kernel=f"softmax_{name}"), longest, None)

    yield Case("options", longest, ("memcpy",), None, "Against memcpy")
    for kernel, time in {"softmax": 1.2, "layer_norm": 1.1, "rms_norm": 1.1}.items():
        goal = Goal(("memcpy",), time=time)
        yield Case("options", on(kernel, 8192, 4096), ("memcpy",), goal, "Against memcpy")


def lengths() -> Iterator[Case]:
    for power in (2**k for k in range(26)):
        p = on("softmax", max(1, 2**16 // power), power)
        variants = tuple((name, replace(p, kernel=f"softmax_{name}")) for name in ALGORITHMS)
        yield Case("lengths", p, (*PEERS, "memcpy", *ALGORITHMS), variants=variants)
        if 1 < power < 2**25:
            yield Case("lengths", on("softmax", max(1, 2**16 // (power + 1)), power + 1), PEERS)


def catalogue() -> Iterator[Case]:
    for kernel in CATALOGUE.split():
        yield Case("catalogue", on(kernel, 32, 4096), ("plain", "memcpy"))


def all_cases() -> list[Case]:
    tables = (kernels, norms, calls, halves, options, eight_bits, training, lengths, catalogue)
    return [case for table in tables for case in table()]
