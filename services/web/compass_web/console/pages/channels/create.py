"""Making a channel."""

from functools import partial

from starlette.responses import Response

from compass.names import fold, group_paths
from compass.v1 import comms_pb2 as pb
from compass_client import AlreadyExists, InvalidArgument
from compass_web.console.names import read_names
from compass_web.console.pages.channels.typed_names import names_in
from compass_web.console.visit import Visit, action, page

# The API bounds the names in one request.
_SUBSCRIBED_AT_ONCE = 500


async def _spaces(visit: Visit) -> dict[str, str]:
    """The paths of the shared groups, by id."""
    groups = await visit.client.list_groups()
    return group_paths(e for e in groups if e.visibility == pb.CHANNEL_GROUP_VISIBILITY_SHARED)


async def _form(visit: Visit) -> Response:
    return visit.render("channels/new.html", spaces=sorted((await _spaces(visit)).values()))


async def _space_id(visit: Visit, members: list[str]) -> str:
    """A space that is not there yet is made, for good, so the likely refusals come first."""
    if not (typed := visit.field("space").strip()):
        raise InvalidArgument("The shared space has no name. Choose one, or type a new one.")
    spaces = await _spaces(visit)
    known = next((id_ for id_, path in spaces.items() if fold(path) == fold(typed)), None)
    if known:
        return known
    if "/" in typed:
        raise InvalidArgument(f"There is no space {typed!r}, and a new one cannot have a slash.")
    names = await read_names(visit)
    if stranger := next((each for each in members if not names.find(each)), None):
        raise InvalidArgument(f"You know no person or agent named {stranger!r}.")
    return (await visit.client.create_group(typed, shared=True)).id


async def _create(visit: Visit) -> Response:
    is_tree, is_queue = visit.field("who") == "tree", visit.field("kind") == "queue"
    # The form also sends the fields that its choices hide.
    place = "agent" if is_tree else visit.field("place")
    members = [] if is_tree else names_in(visit, "members")
    anchor = visit.field("anchor").strip() if place == "agent" else ""
    if place == "agent" and not anchor:
        raise InvalidArgument("The channel needs an agent to hang on. Name one of yours.")
    create = partial(
        visit.client.create_channel,
        visit.field("name"),
        anchor=anchor,
        tree=is_tree,
        queue=is_queue,
        members=members,
        group=await _space_id(visit, members) if place == "space" else "",
    )
    try:
        channel = await create(refuse_look_alike=True)
    except AlreadyExists:
        # It may be that of an earlier try, whose answer was lost.
        channel = await create(exist_ok=True)
        is_same_kind = (bool(channel.membership_mode), channel.queue) == (is_tree, is_queue)
        if not (is_same_kind and await _is_as_made(visit, channel, members)):
            raise
    if visit.field("subscribed"):
        await _subscribe_agents(visit, channel)
    return visit.redirect(f"/channels/{channel.id}")


async def _is_as_made(visit: Visit, channel: pb.Channel, members: list[str]) -> bool:
    """Whether it is unused, and has just these members."""
    if channel.archived or await visit.client.list_messages(channel, limit=1):
        return False
    if channel.membership_mode:
        return True
    names = await read_names(visit)
    named = [names.find(each) or pb.Account(id=each) for each in members]
    wanted = {id_ for each in named for id_ in (each.id, each.agent.owner_user_id) if id_}
    return wanted | {visit.me.id} == set(channel.member_account_ids)


async def _subscribe_agents(visit: Visit, channel: pb.Channel) -> None:
    names = await read_names(visit)
    members = (
        names.accounts.get(each.account_id) for each in await visit.client.list_members(channel)
    )
    agents = [names.of(each) for each in members if each and each.HasField("agent")]
    for start in range(0, len(agents), _SUBSCRIBED_AT_ONCE):
        some = agents[start : start + _SUBSCRIBED_AT_ONCE]
        await visit.client.update_members(channel, subscribe=some)


ROUTES = [page("/channels/new", _form), action("/channels", _create)]
