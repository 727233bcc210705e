"""What compare.py times, against what, and the ratios that we aim for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from attention_problem import Attention
from problems import Problem

PEERS = ("ggml", "PyTorch", "ONNX Runtime", "oneDNN", "LiteRT")
ATTENTION_PEERS = PEERS[:3]
GGML_FLASH = "ggml's flash attention"  # whether or not that is its fastest form
RUNTIMES = ("ONNX Runtime", "LiteRT")
ALGORITHMS = ("three_pass", "three_pass_recompute", "two_pass", "online")
WIDTHS = (64, 128, 256, 384, 512, 768, 1024, 1536, 2048, 2880, 3072, 4096, 5120, 8192)
ROW_COUNTS = (1, 8, 50, 128)
# Each with the goal for its time over softmax's.
WEIGHTINGS = {
    "relu_attention": 1,
    "sigmoid": 1.1,
    "sigmoid_attention": 1.1,
    "ssmax": 1.1,
    "entmax": 1.25,
    "sparsemax": None,
    "stablemax": None,
    "softplus_attention": None,
}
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
    problem: Problem | Attention
    rivals: tuple[str, ...]  # implementations, or keys of `variants`
    goal: Goal | None = None
    label: str = ""
    variants: tuple[tuple[str, Problem | Attention], ...] = ()  # softnorm on other problems

    @property
    def name(self) -> str:
        return f"{self.table}:{self.problem.name}"


def on(kernel: str, rows: int, cols: int, kind: str = "f32") -> Problem:
    return Problem(kernel, (1, rows, cols), kind)


def prompt(tokens: int, d: int = 64, causal: bool = True) -> Attention:
    return Attention(12, 12, tokens, tokens, d, causal)


def decode(keys: int, cache: str = "f16") -> Attention:
    """With the heads of Llama 3 8B."""
    return Attention(32, 8, 1, keys, 128, cache=cache)


def against(
    label: str, p: Problem | Attention, base: Problem | Attention, time: float | None
) -> Case:
    goal = Goal(("base",), time=time) if time else None
    return Case("options", p, ("base",), goal, label, (("base", base),))


def attention() -> Iterator[Case]:
    for p, speed in [
        (decode(4096), 2),
        (Attention(9, 3, 1, 16384, 64, cache="f16"), 2),
        (Attention(12, 12, 1, 1024, 64), None),
        (prompt(32), None),
        (prompt(128, causal=False), 1),
        (prompt(1024), 1.5),
        (prompt(1024, causal=False), 1.1),
        (Attention(32, 8, 512, 512, 128, causal=True), None),
        (Attention(14, 2, 100, 3000, 64, causal=True, cache="f16"), None),
    ]:
        yield Case("peers", p, ATTENTION_PEERS, Goal(ATTENTION_PEERS, speed) if speed else None)


def kernels() -> Iterator[Case]:
    def case(p: Problem, goal: Goal | None = None) -> Case:
        return Case("peers", p, PEERS, goal)

    speeds = {(4096, 8): 2, (1024, 64): 1.35, (384, 197): 1.15, (32, 4096): 1.1}
    for shape, speed in (speeds | {(1, 128256): 1.1, (8192, 4096): 1.25}).items():
        yield case(on("softmax", *shape), Goal(RUNTIMES, speed))
    yield case(on("softmax", 1, 2**25))
    yield case(Problem("softmax/channels", (8, 21, 128 * 128)), Goal(("oneDNN",), 1.3))
    for shape in [(1024, 64), (32, 4096)]:
        goal = Goal(("ONNX Runtime",), 1.1) if shape == (32, 4096) else None
        yield case(on("log_softmax", *shape), goal)
    yield case(on("sigmoid", 16, 4096), Goal(RUNTIMES, 1))
    yield case(on("dyt/bare", 16, 4096), Goal(RUNTIMES, 0.9))
    for kernel in ("layer_norm", "rms_norm"):
        for shape in [(128, 768), (8192, 4096)]:
            yield case(on(kernel, *shape))
    yield case(Problem("group_norm", (2, 320, 1024)))


def norms() -> Iterator[Case]:
    for kernel, speed in {"layer_norm": 1.3, "rms_norm": 1.1}.items():
        for rows in ROW_COUNTS:
            for cols in WIDTHS:
                goal = Goal(("oneDNN",), speed)
                yield Case("norms", on(kernel, rows, cols), ("ggml", "oneDNN"), goal)


def calls() -> Iterator[Case]:
    def case(p: Problem, speed: float | None = None) -> Case:
        # Python's own cost would drown a small call.
        rivals = (*(PEERS if p.size >= 2**14 else ["ggml", "oneDNN"]), "plain")
        return Case("calls", p, rivals, Goal(("PyTorch",), speed) if speed else None)

    yield Case("calls", Attention(9, 3, 1, 128, 64, cache="f16"), ("ggml",))
    for kernel, cols in {"softmax": 64, "rms_norm": 128, "layer_norm": 768}.items():
        yield case(on(kernel, 1, cols))
    yield case(on("state.update", 1, 64))
    yield case(on("softmax_update", 32, 64))
    for shape in [(1, 128), (512, 128)]:
        yield case(on("top_k_gate/8", *shape))
    for option in ("f16_mask", "softcap"):
        yield case(on(f"softmax/{option}", 512, 64))
    for option in ("causal", "bias"):
        yield case(Problem(f"softmax/{option}", (12, 512, 512)))
    speeds = {"softmax_top_k/50": 6, "gumbel_softmax": 12}
    for kernel in [*speeds, "sample_rows/top_p", "sparsemax", "entmax/1.5"]:
        yield case(on(kernel, 1, 128256), speeds.get(kernel))
    for kernel, rows in [("deepseek_v3", 1), ("deepseek_v3", 512)]:
        router = on(f"route/{kernel}", rows, 256)
        yield Case("calls", router, ("plain",), Goal(("plain",), 5))
    for kernel in ("sample/packed_top_k_and_p", "penalize/short", "penalize/long", "add_at"):
        yield Case("calls", on(kernel, 1, 151936), ("plain",))


def halves() -> Iterator[Case]:
    def case(
        p: Problem | Attention, base: Problem | Attention, peers: tuple[str, ...], time: float
    ) -> Case:
        goal = Goal(("float",), time=time)
        return Case("halves", p, (*peers, "float"), goal, "", (("float", base),))

    for kind in ("bf16", "f16"):
        for floats in (decode(4096, "f32"), prompt(1024)):
            yield case(replace(floats, cache=kind, type=kind), floats, ATTENTION_PEERS, 1.1)
        for kernel in ("softmax", "dyt/bare", "rms_norm"):
            yield case(on(kernel, 32, 4096, kind), on(kernel, 32, 4096), PEERS, 1.25)


def training() -> Iterator[Case]:
    def case(p: Problem | Attention, speed: float | None = None) -> Case:
        goal = Goal(("PyTorch",), speed) if speed else None
        return Case("training", p, ("ggml", "PyTorch"), goal)

    yield case(replace(prompt(1024), backward=True), 1.2)
    yield case(replace(prompt(128, causal=False), backward=True))
    yield case(Attention(32, 8, 512, 512, 128, causal=True, backward=True))
    yield case(on("softmax_backward", 32, 4096), 1.15)
    yield case(on("softmax_backward", 1024, 64))
    for kernel in ("log_softmax", "sigmoid", "entmax"):
        yield case(on(f"{kernel}_backward", 32, 4096))
    yield case(on("layer_norm_backward", 128, 768), 2)
    yield case(on("rms_norm_backward", 128, 768), 8)
    yield case(on("dyt_backward", 128, 768))
    for kernel in ("group_norm_backward", "batch_norm_training", "batch_norm_backward"):
        yield case(Problem(kernel, (2, 320, 1024)))
    yield case(on("cross_entropy", 256, 50257), 3.5)
    for kernel in ("sparsemax_loss", "distillation_loss"):
        yield case(on(kernel, 32, 4096))


def eight_bits() -> Iterator[Case]:
    for attending in (decode(4096, "q8_0"), replace(prompt(1024), cache="q8_0")):
        yield Case("bytes", attending, ("ggml",))
    p = on("softmax", 384, 197, "u8")
    yield Case("bytes", p, RUNTIMES, Goal(("ONNX Runtime",), 4))
    yield Case("bytes", replace(p, kernel="integer_softmax"), ())


def attention_options() -> Iterator[Case]:
    causal, long = prompt(1024), decode(4096)
    for p in (causal, long):
        yield against(
            "`attention` on pages of 16, against a dense cache", replace(p, page_size=16), p, 1.1
        )
    for name, time in WEIGHTINGS.items():
        label = f"`attention` with {len(WEIGHTINGS)} other weightings, against softmax"
        yield against(label, replace(causal, weighting=name), causal, time)
    for label, p in {"a prompt": causal, "decode": long}.items():
        label = f"`attention` on two threads, against one: {label}"
        yield against(label, replace(p, threads=2), p, 0.6)
    for label, problems, saves in [
        ("a prompt", [causal], True),
        ("8 queries", [Attention(12, 12, 8, 1024, 64)], True),
        (
            "no saved `logsumexp`, each weighting",
            [replace(causal, weighting=name) for name in ("softmax", *WEIGHTINGS)],
            False,
        ),
    ]:
        for p in problems:
            backward = replace(p, forward=False, backward=True, saves=saves)
            yield against(f"`attention_backward`, against `attention`: {label}", backward, p, None)


def options() -> Iterator[Case]:
    shapes = [(4096, 8), (1024, 64), (384, 197), (32, 4096), (1, 128256)]
    overwritten = [on("softmax", *shape) for shape in shapes]
    overwritten += [on(kernel, 128, 768) for kernel in ("layer_norm", "rms_norm")]
    for p in (replace(each, fresh=True) for each in overwritten):
        label = "`softmax` and the norms in place, against out of place"
        yield against(label, replace(p, in_place=True), p, 1.1)
    for p in (on("softmax", *shape) for shape in shapes):
        label = "`softmax` with a scale, against none"
        yield against(label, replace(p, kernel="softmax/scale"), p, 1.1)

    heads, batch = Problem("softmax", (12, 512, 512)), on("softmax", 32, 4096)
    logits, qwen = on("softmax", 1, 128256), on("softmax", 1, 151936)
    for label, p, base, time in [
        ("With a scale and a causal range", replace(heads, kernel="softmax/causal"), heads, 0.75),
        ("With a scale and a dense bias", replace(heads, kernel="softmax/bias"), heads, 1.3),
        ("On unaligned arrays", replace(batch, misaligned=True), batch, 2),
        ("With results that underflow", replace(batch, data="underflow"), batch, 2),
        ("`sample_rows/top_p`", replace(logits, kernel="sample_rows/top_p"), logits, 3),
        ("`sample/packed_top_k_and_p`", replace(qwen, kernel="sample/packed_top_k_and_p"), qwen, 1),
        ("`sparsemax` of a flat row", replace(logits, kernel="sparsemax", data="flat"), logits, 6),
    ]:
        yield against(f"{label}, against a plain `softmax`", p, base, time)

    fused, bare = on("add_rms_norm", 128, 768), on("rms_norm", 32, 4096)
    label = "`add_rms_norm`, against its two steps"
    yield against(label, fused, replace(fused, kernel="add_rms_norm/two_steps"), 0.9)
    for codes in ("int8", "q8_0", "e4m3"):
        p, steps = (replace(bare, kernel=f"rms_norm/{way}_{codes}") for way in ("to", "then"))
        for label, base, time in [
            ("a `float` output", bare, 2),
            ("`rms_norm` and then `affine`", steps, 0.9),
        ]:
            label = f"`rms_norm` into `int8`, Q8_0 and `e4m3`, against {label}"
            yield against(label, p, base, time if codes != "e4m3" else None)

    for kernel, time in {"softmax": 1.2, "layer_norm": 1.1, "rms_norm": 1.1}.items():
        label = "`softmax` and the norms on 128 MiB, against memcpy"
        yield Case(
            "options", on(kernel, 8192, 4096), ("memcpy",), Goal(("memcpy",), time=time), label
        )


def lengths() -> Iterator[Case]:
    for k in range(5, 13):
        yield Case("lengths", prompt(2**k), ATTENTION_PEERS, label="prompt")
    for k in range(5, 15):
        yield Case("lengths", decode(2**k), (*ATTENTION_PEERS, GGML_FLASH), label="decode")
    for power in (2**k for k in range(26)):
        p = on("softmax", max(1, 2**16 // power), power)
        variants = tuple((name, replace(p, kernel=f"softmax_{name}")) for name in ALGORITHMS)
        yield Case("lengths", p, (*PEERS, "memcpy", *ALGORITHMS), None, "softmax", variants)


def catalogue() -> Iterator[Case]:
    for kernel in CATALOGUE.split():
        yield Case("catalogue", on(kernel, 32, 4096), ("plain",))


def all_cases() -> list[Case]:
    tables = [attention, kernels, norms, calls, halves, eight_bits, training]
    tables += [attention_options, options, lengths, catalogue]
    return [case for table in tables for case in table()]
