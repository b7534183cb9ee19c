from tests.delivery.helpers import query, routed
from tests.support.waiting import wait_until


def make_due(world, ago="0 s"):
    """Let the time pass for all that waits, and wait until the sweeper has seen to it."""
    query(
        world,
        "UPDATE scheduled_posts SET (due_at, visit_at) = (SELECT at, at FROM "
        "(SELECT now() - CAST(:ago AS interval) + (due_at - now()) / 1e6) shifted (at))",
        ago=ago,
    )
    wait_until(
        lambda: not query(world, "SELECT FROM scheduled_posts WHERE visit_at < now() + '1 s'")
    )
    routed(world)
