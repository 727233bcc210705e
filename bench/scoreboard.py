"""The results as lines for the terminal, each beside its goal."""

from comparisons import SOFTMAX_ULP, Case
from contestants import Results

LEGEND = "ns an element or score (worst ULP) | each rival's time over ours | the goal"


def verdicts(case: Case, results: Results) -> list[tuple[bool, str]]:
    """For each goal of the case, whether it is met, and the figures."""
    found = []
    if goal := case.goal:
        ratios = [results[name]["ratio"] for name in goal.rivals if name in results]
        if len(ratios) < len(goal.rivals):
            found.append((False, f"needs {' and '.join(goal.rivals)}"))
        elif goal.speed:
            found.append((min(ratios) >= goal.speed, f"speed {min(ratios):.2f} >= {goal.speed:g}"))
        elif goal.time:
            time = 1 / min(ratios)
            found.append((time <= goal.time, f"time {time:.2f} <= {goal.time:g}"))
    if case.table == "peers" and case.problem.kernel == "softmax":
        error = results["softnorm"]["error"]
        found.append((error <= SOFTMAX_ULP, f"ULP {error:.1f} <= {SOFTMAX_ULP}"))
    return found


def line(case: Case, results: Results) -> str:
    (_, ours), *rivals = results.items()
    error = f"({ours['error']:.1f})" if "error" in ours else ""
    ratios = ", ".join(f"{name} {result['ratio']:.2f}" for name, result in rivals)
    goals = "".join(
        f" | {text} {'ok' if met else 'SHORT'}" for met, text in verdicts(case, results)
    )
    return f"{case.name:<52} {ours['ns']:6.3f} {error:<6} | {ratios}{goals}"


def summary(measured: list[tuple[Case, Results]]) -> str:
    goals = [(case, *verdict) for case, results in measured for verdict in verdicts(case, results)]
    short = [f"  {case.name:<52} {text}" for case, met, text in goals if not met]
    heading = f"{len(goals) - len(short)} of {len(goals)} goals are met."
    return "\n".join([f"{heading} Short:" if short else heading, *short])
