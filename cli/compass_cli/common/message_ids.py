"""The short ways to name a message: the beginning of its id, or the channel that it is last in."""

import re
from collections.abc import Collection, Iterable, Sequence

import click

from compass.names import is_id
from compass_cli.common.names import find_channel
from compass_client import Client

_BEGINNING = re.compile(r"[0-9a-f]{8}[0-9a-f-]{0,28}")
_IDS_PER_CALL = 1_000


def begins_id(typed: str) -> bool:
    return _BEGINNING.fullmatch(typed.strip().lower()) is not None


async def id_or_latest(client: Client, typed: str) -> str:
    """An id, or its beginning, is left for the server to find. Anything else names a channel."""
    if begins_id(typed):
        return typed
    if re.fullmatch(r"\d[0-9a-f]{0,6}", typed.strip().lower()):
        raise click.UsageError(
            f"Give at least 8 characters of the message's id, or '#{typed}' for that channel."
        )
    latest = await client.list_messages(await find_channel(client, typed), limit=1)
    if not latest:
        raise click.ClickException(f"There are no messages in {typed!r} yet. Post one first.")
    return latest[0].id


async def whole_id(client: Client, typed: str) -> str:
    """For the calls that take no beginning of an id. Anything else is theirs to refuse."""
    if is_id(typed) or not begins_id(typed):
        return typed
    return (await client.get_receipts(typed)).message_id


def completed(beginnings: Iterable[str], known: Collection[str], listing: str) -> list[str]:
    """Whole ids, each once, from among those that the command `listing` shows."""
    return list(dict.fromkeys(_complete(each, known, listing) for each in beginnings))


def in_calls(ids: Sequence[str]) -> list[Sequence[str]]:
    return [ids[start : start + _IDS_PER_CALL] for start in range(0, len(ids), _IDS_PER_CALL)]


def _complete(typed: str, known: Collection[str], listing: str) -> str:
    beginning = typed.strip().lower()
    if is_id(beginning):
        return beginning
    if not begins_id(beginning):
        raise click.UsageError(f"Give at least 8 characters of an id from `{listing}`.")
    matches = [each for each in known if each.startswith(beginning)]
    if len(matches) != 1:
        found = f"{len(matches)} ids begin" if matches else "No id begins"
        raise click.ClickException(f"{found} with {beginning}. Copy a whole one from `{listing}`.")
    return matches[0]
