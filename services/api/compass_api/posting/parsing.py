import asyncio
from collections.abc import Iterable

from compass_core.rules.mentions import may_mention, mentions_in

_QUICKLY_PARSED_CHARACTERS = 2_000


async def parse_mentions(texts: Iterable[str]) -> set[str]:
    """A long text can take half a second, which the event loop cannot spare."""
    marked = list(filter(may_mention, texts))
    if sum(map(len, marked)) > _QUICKLY_PARSED_CHARACTERS:
        return await asyncio.to_thread(mentions_in, marked)
    return mentions_in(marked)
