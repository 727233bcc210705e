"""Times contestants in turn."""

import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

SAMPLE_SECONDS = 1e-3
LONG_SECONDS = 0.02  # a call that takes this long hardly depends on what is in the cache
CASE_SECONDS = 0.6  # past this, a case takes no more than its fewest turns
FEWEST_TURNS, MOST_TURNS = 9, 41

Timer = Callable[[int], float]  # the seconds for that many calls


@dataclass
class Contestant:
    seconds: Timer
    result: Callable[[], Any]  # makes one call, and returns what it wrote as a NumPy array
    overhead: Timer = lambda calls: 0.0  # the part of `seconds` that is not the kernel's

    @staticmethod
    def writing(output: Any, seconds: Timer, overhead: Timer = lambda calls: 0.0) -> "Contestant":
        def result() -> Any:
            seconds(1)
            return output

        return Contestant(seconds, result, overhead)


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


def fastest(forms: Iterable[Contestant]) -> Contestant | None:
    """Of several ways to do the same work."""
    entries = {str(nth): form for nth, form in enumerate(forms)}
    if len(entries) < 2:
        return entries.get("0")
    times = race(entries, 1, 3)
    if min(each["ns"] for each in times.values()) < LONG_SECONDS * 1e9:
        times = race(entries, 1, FEWEST_TURNS)  # three turns of a short call are too noisy
    return entries[min(times, key=lambda name: times[name]["ns"])]


def from_python(calls: Iterable[PythonCall], tiny: Iterable[PythonCall]) -> Contestant | None:
    """The time of the same call on a tiny problem counts as the cost of Python."""
    pairs = zip(calls, tiny, strict=True)
    return fastest(Contestant(call.seconds, call.result, empty.seconds) for call, empty in pairs)


def calls_in_a_sample(contestant: Contestant) -> int:
    contestant.overhead(1)
    if contestant.seconds(1) > LONG_SECONDS:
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
            if not times[name] or times[name][-1] * size < LONG_SECONDS * 1e9:
                entry.seconds(1)  # the one before has left its own code and arrays in the cache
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
