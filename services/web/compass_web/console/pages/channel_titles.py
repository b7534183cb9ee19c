"""What to call, in a sentence, channels of which only the ids are known."""

import asyncio
from collections.abc import Iterable

from compass_client import NotFound
from compass_web.console.names import Names, is_dm
from compass_web.console.visit import Visit


async def read_titles(visit: Visit, names: Names, channel_ids: Iterable[str]) -> dict[str, str]:
    """Empty for one that is hidden: an admin oversees agents in channels that they cannot see."""

    async def title(channel_id: str) -> str:
        try:
            channel = await visit.client.get_channel(channel_id)
        except NotFound:
            return ""
        return f"{'the DM with ' * is_dm(channel)}{names.of_channel(channel)}"

    ids = list(set(channel_ids))
    return dict(zip(ids, await asyncio.gather(*map(title, ids)), strict=True))
