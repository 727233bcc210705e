"""Times contestants in turn."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from problems import Problem

SAMPLE_SECONDS = 1e-3
CASE_SECONDS = 0.6  # past this, a case takes no more than its fewest turns
FEWEST_TURNS, MOST_TURNS = 9, 41


@dataclass
class Contestant:
    seconds: Callable[[int], float]  # for that many calls
    result: Callable[[], Any]  # makes one call, and returns what it wrote as a NumPy array
    overhead: Callable[[int], float] = lambda calls: 0.0  # the part of `seconds` that is Python's


@dataclass
class PythonCall:
    run: Callable[[], Any]
    result: Callable[[], Any]

    def seconds(self, calls: int) -> float:
        run = self.run
        start = time.perf_counter()
        for _ in range(calls):
            run()
        return time.perf_counter() - start


def from_python(prepare: Callable[[Problem], PythonCall | None], p: Problem) -> Contestant | None:
    """The time of the same call on a single element counts as the cost of Python."""
    call = prepare(p)
    empty = call and prepare(replace(p, shape=(1, 1, 1)))
    return Contestant(call.seconds, call.result, empty.seconds) if call and empty else None


def calls_in_a_sample(contestant: Contestant) -> int:
    contestant.overhead(1)
    if contestant.seconds(1) > 20 * SAMPLE_SECONDS:
        return 1
    calls = 1
    while (seconds := contestant.seconds(calls)) < SAMPLE_SECONDS / 8:
        calls *= 4
    return max(1, round(calls * SAMPLE_SECONDS / seconds))


def race(
    entries: dict[str, Contestant], size: int, turns: int | None
) -> dict[str, dict[str, float]]:
    """Nanoseconds an element for each, and the median of its time over the first's in a turn."""
    calls = {name: calls_in_a_sample(entry) for name, entry in entries.items()}
    times: dict[str, list[float]] = {name: [] for name in entries}
    deadline = time.perf_counter() + CASE_SECONDS
    for turn in range(turns or MOST_TURNS):
        if not turns and turn >= FEWEST_TURNS and time.perf_counter() > deadline:
            break
        for name, entry in entries.items():
            if size < 2**24:  # the one before has left its own code and arrays in the cache
                entry.seconds(1)
            seconds = entry.seconds(calls[name])
            entry.overhead(1)
            seconds -= entry.overhead(calls[name])
            times[name].append(seconds * 1e9 / calls[name] / size)
    ours = next(iter(times.values()))
    return {
        name: {
            "ns": statistics.median(each),
            "ratio": statistics.median(a / b for a, b in zip(each, ours, strict=True)),
        }
        for name, each in times.items()
    }
