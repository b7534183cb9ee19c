"""What the tests of the pages about agents share."""

from urllib.parse import parse_qsl

from tests.delivery.helpers import routed


def accept_confirmations(page):
    page.on("dialog", lambda dialog: dialog.accept())


def posts_of(page):
    """A list that gets the fields of each post that the page sends from now on."""
    sent = []
    page.on(
        "request",
        lambda each: each.method == "POST" and sent.append(dict(parse_qsl(each.post_data))),
    )
    return sent


def hold_a_loop(world):
    """Two agents answer each other in #court, until a post of each is held."""
    agents = world.agent("ping"), world.agent("pong")
    channel = world.channel("court", subscribe=agents)
    for agent in agents:
        world.admin.SetHopBudget(agent_handle=agent.handle, hops=1)
    world.admin.post(channel, "serve")
    for _ in range(2):
        routed(world)
        for agent in agents:
            agent.Ack(message_ids=[each.message.id for each in agent.fetch().deliveries])
        for agent in agents:
            agent.post(channel, "back")
    routed(world)
    return agents


def park(agent, channel, texts, reason="Cannot parse it"):
    ids = [agent.owner.post(channel, text).id for text in texts]
    routed(agent.world)
    agent.Reject(message_ids=ids, reason=reason)
    return ids
