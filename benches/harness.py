"""Times tfproto beside its peers, in turns and in one process."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Work = Callable[[], Any]

# A sample repeats the work until it lasts this long, in seconds.
SAMPLE_TIME = 0.005
# Each side is sampled for about this long, and at least MIN_SAMPLES times.
SIDE_TIME = 0.3
MIN_SAMPLES = 3


@dataclass
class Row:
    """Seconds for one piece of work. `goals` holds the ratio to reach against each peer."""

    work: str
    input: str
    ours: float
    peers: dict[str, float]
    goals: dict[str, float] = field(default_factory=dict)

    def ratio(self, peer: str) -> float:
        return self.peers[peer] / self.ours


def sample(work: Work, calls: int) -> float:
    """Seconds for one call. Each result is freed inside the timed loop."""
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def best_times(sides: list[Work]) -> list[float]:
    """The best time of each side. They take turns, so a busy spell falls on all alike."""
    best = [sample(work, 1) for work in sides]
    calls = [max(1, int(SAMPLE_TIME / seconds)) for seconds in best]
    spent = [0.0] * len(sides)
    turn = 0
    while turn < MIN_SAMPLES or min(spent) < SIDE_TIME:
        for at, work in enumerate(sides):
            if turn < MIN_SAMPLES or spent[at] < SIDE_TIME:
                seconds = sample(work, calls[at])
                best[at] = min(best[at], seconds)
                spent[at] += seconds * calls[at]
        turn += 1
    return best


def compare(
    work: str,
    input: str,
    ours: Work,
    peers: Mapping[str, Work],
    *,
    same: Callable[[Any, Any], bool] = lambda ours, theirs: ours == theirs,
    goal: float | Mapping[str, float] | None = None,
    per: int = 1,
) -> Row:
    """Check that each peer gives the `same` result, then time them all.

    `goal` is the ratio to reach against every peer, or against those named. `per` divides the
    times, for work that loops over that many items.
    """
    result = ours()
    for name, peer in peers.items():
        if not same(result, peer()):
            raise AssertionError(f"{work}, {input}: {name} gives another result")
    del result
    mine, *theirs = (seconds / per for seconds in best_times([ours, *peers.values()]))
    goals = dict(goal) if isinstance(goal, Mapping) else dict.fromkeys(peers if goal else (), goal)
    return Row(work, input, mine, dict(zip(peers, theirs, strict=True)), goals)
