"""Fleet: how fast mail goes out, what waits, and what is paused."""

from collections import defaultdict

from starlette.responses import Response

from compass.v1 import oversight_pb2 as pb
from compass_web.console.latency_chart import chart, duration
from compass_web.console.visit import Visit, action, page

_PERIODS = {"1h": 60, "6h": 6 * 60, "24h": 24 * 60}
_MOST_POSTS = 1_000


async def _show(visit: Visit) -> Response:
    period = visit.query("period") if visit.query("period") in _PERIODS else "1h"
    health = await visit.client.get_fleet_health(minutes=_PERIODS[period])
    posts = await visit.client.list_paused_posts(limit=_MOST_POSTS)
    loops: dict[tuple[str, str], list[pb.PausedPost]] = defaultdict(list)
    for post in posts:
        if post.over_budget:
            loops[post.author_account_id, post.channel_id].append(post)
    waiting_since = [each.oldest_at_unix_ms for each in health.backlog.longest_waiting]
    if health.unrouted_posts:
        waiting_since.append(health.oldest_unrouted_at_unix_ms)
    return visit.render(
        "fleet.html",
        health=health,
        chart=chart(health.latency.points),
        duration=duration,
        periods=_PERIODS,
        period=period,
        oldest_at=min(waiting_since, default=0),
        loops=list(loops.values()),
        cut_at=_MOST_POSTS if len(posts) == _MOST_POSTS else 0,
    )


async def _resume_posts(visit: Visit) -> Response:
    await visit.client.resume_posts(visit.field("messages").split())
    return visit.done("Resumed, with a fresh count of hops.")


async def _drop_posts(visit: Visit) -> Response:
    await visit.client.drop_posts(visit.field("messages").split())
    return visit.done("Dropped. They stay in the channel, and go to nobody.")


async def _resume_agent(visit: Visit) -> Response:
    await visit.client.set_agent_paused(visit.field("agent"), False)
    return visit.done(f"{visit.field('agent')} is resumed.")


ROUTES = [
    page("/fleet", _show),
    action("/fleet/resume-posts", _resume_posts),
    action("/fleet/drop-posts", _drop_posts),
    action("/fleet/resume-agent", _resume_agent),
]
