"""How long the fleet took to catch up after each fault."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from chaos.check.calm import Calm
from chaos.history import Fault


def recovery_seconds(
    faults: Sequence[Fault], posts: Iterable[tuple[float, float]]
) -> dict[Fault, float]:
    """`posts` says when each was invoked, and when it had been both answered and delivered.

    The fleet has caught up once every post from before the healing, and the first one after it,
    is done. Other faults may strike meanwhile, so the longest calm stretch is what counts.
    """
    in_order = sorted(posts)
    invoked = [at for at, _ in in_order]
    all_done = list(accumulate((done for _, done in in_order), max))
    calm = Calm(faults)
    seconds = {}
    for fault in faults:
        first_after = min(bisect_right(invoked, fault.healed), len(invoked) - 1)
        caught_up = all_done[first_after] if invoked else fault.healed
        seconds[fault] = calm.longest(fault.healed, caught_up)
    return seconds
