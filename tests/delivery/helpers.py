from types import SimpleNamespace

import sqlalchemy as sa

from compass.v1 import delivery_pb2 as pb
from tests.support.waiting import wait_until


def make_team(world):
    """`lead` over `dev` and `qa`, with a TREE channel that the two reports subscribe to."""
    lead = world.agent("lead")
    dev, qa = world.agent("dev", lead), world.agent("qa", lead)
    channel = world.tree_channel("build", lead, subscribe=[dev, qa])
    return SimpleNamespace(
        world=world,
        admin=world.admin,
        lead=lead,
        dev=dev,
        qa=qa,
        channel=channel,
        post=lambda text: world.admin.post(channel, text),
    )


def query(world, sql, **parameters):
    with world.fleet.database.transaction(world.id) as conn:
        result = conn.execute(sa.text(sql), parameters)
        return result.all() if result.returns_rows else None


def routed(world):
    """Wait until everything posted so far has been routed."""
    wait_until(lambda: not query(world, "SELECT FROM unrouted WHERE retry_at IS NULL"))


def owed(agent, **fields):
    """What Fetch returns once routing has caught up, with `!` before each steer."""
    routed(agent.world)
    return labels(agent.fetch(**fields))


def labels(response):
    return [
        "!" * (each.kind == pb.DELIVERY_KIND_STEER) + each.message.blocks[0].text
        for each in response.deliveries
    ]


def subscribe(team, *agents, on=True):
    field = "subscribe_handles" if on else "unsubscribe_handles"
    handles = [agent.ref for agent in agents]
    team.admin.UpdateChannelMembers(channel_id=team.channel.id, **{field: handles})


def move(agent, parent):
    agent.owner.ReparentAgent(
        agent_handle=agent.ref, new_parent_handle=parent.ref if parent else ""
    )


def assert_nothing_before_marker(stream, agent):
    """Nothing is on its way to an idle agent: a later post to its home channel comes first."""
    routed(agent.world)
    marker = agent.owner.post(agent.home_channel_id, "marker")
    assert stream.texts(agent, 1) == ["marker"]
    stream.ack(agent, [marker.id])
