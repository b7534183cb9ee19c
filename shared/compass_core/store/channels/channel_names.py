"""Finding a channel by its name: as it is spelt, or else by a look-alike."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from sqlalchemy import Connection

from compass.names import fold, group_paths
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import FailedPrecondition
from compass_core.rules.names import quoted, refuse_nul, stored_fold
from compass_core.store.base import accounts
from compass_core.store.channels import channel_access, groups

_SQL = load_queries(__file__)

_MOST_CANDIDATES = 10
_DEEPEST_PATH = 16

# From a name or a group's path as typed, to the stored ones that it may mean.
_Spell = Callable[[str], Iterable[str]]


def find(conn: Connection, caller: Caller, typed: str) -> str:
    refuse_nul(typed, "channel name")
    candidates = _candidates(conn, caller, typed, lambda name: [name], lambda path: [path])
    if not candidates and (home_id := _home_channel_id(conn, caller, typed)):
        return home_id
    if not (candidates := candidates or _look_alikes(conn, caller, typed)):
        raise channel_access.no_such_channel()
    if "/" in typed:  # A whole path beats one that it is only the end of.
        candidates = [row for row in candidates if fold(row.full_name) == fold(typed)] or candidates
    if len(candidates) > 1:
        listed = ", ".join(f"{row.full_name} ({row.id})" for row in candidates[:_MOST_CANDIDATES])
        more = " and more" if len(candidates) > _MOST_CANDIDATES else ""
        raise FailedPrecondition(
            f"The name {quoted(typed)} is ambiguous. Use the full name or id of one of: "
            f"{listed}{more}."
        )
    return str(candidates[0].id)


def look_alike(
    conn: Connection, caller: Caller, name: str, anchor_id: str | None, group_id: str | None
) -> AnyRow | None:
    """One that the caller sees in that place. Others who ask wait for this transaction."""
    _SQL["LockName"].run(conn, folded=fold(name))
    rows = _SQL["NamedInPlace"].rows(
        conn,
        caller_id=caller.id,
        names=[name, *_spellings(conn, [name])[fold(name)]],
        anchor_id=anchor_id,
        group_id=group_id,
    )
    return min(rows, key=lambda row: (row.purpose != "ordinary", row.name != name), default=None)


def refold(conn: Connection, ids: Collection[str]) -> None:
    for row in _SQL["NamesById"].rows(conn, ids=id_array(ids)):
        if (folded := stored_fold(row.name)) != row.folded_name:
            _SQL["RefoldChannel"].run(conn, id=row.id, name=row.name, folded_name=folded)


def _look_alikes(conn: Connection, caller: Caller, typed: str) -> Sequence[AnyRow]:
    names = _spellings(conn, [typed, *_readings(typed).values()])
    paths = group_paths(groups.list_groups(conn, caller)).values() if "/" in typed else ()
    return _candidates(
        conn,
        caller,
        typed,
        lambda name: names[fold(name)],
        lambda end: [each for each in paths if fold(f"/{each}").endswith(f"/{fold(end)}")],
    )


def _spellings(conn: Connection, names: Iterable[str]) -> defaultdict[str, list[str]]:
    found = defaultdict[str, list[str]](list)
    for name in _SQL["Spellings"].column(conn, folded=list(map(fold, names))):
        found[fold(name)].append(name)
    return found


def _readings(typed: str) -> dict[str, str]:
    """The name, by the path before it. A name may itself hold `/`, so every cut is tried."""
    steps = typed.split("/", _DEEPEST_PATH)
    return {"/".join(steps[:cut]): "/".join(steps[cut:]) for cut in range(1, len(steps))}


def _candidates(
    conn: Connection, caller: Caller, typed: str, spell_name: _Spell, spell_path: _Spell
) -> Sequence[AnyRow]:
    readings = _readings(typed)
    handles = readings if typed.startswith("@") else ()
    on_anchors = [
        (anchor.id, name)
        for handle, anchor in accounts.look_up(conn, caller, handles, agents_only=True).items()
        for name in spell_name(readings[handle])
    ]
    in_groups = [
        (path, name)
        for typed_path, typed_name in readings.items()
        for path in spell_path(typed_path)
        for name in spell_name(typed_name)
    ]
    return _SQL["ChannelsByName"].rows(
        conn,
        caller_id=caller.id,
        names=list(spell_name(typed)),
        anchor_ids=id_array(anchor_id for anchor_id, _ in on_anchors),
        names_on_anchors=[name for _, name in on_anchors],
        group_paths=[path for path, _ in in_groups],
        names_in_groups=[name for _, name in in_groups],
        most=_MOST_CANDIDATES + 1,
    )


def _home_channel_id(conn: Connection, caller: Caller, typed: str) -> str | None:
    """`@agent` or `@owner/agent`, when no channel goes by that name."""
    agent = accounts.look_up(conn, caller, [typed], agents_only=True).get(typed)
    if agent is None or not typed.startswith("@"):
        return None
    home_id = accounts.load(conn, agent.id).agent.home_channel_id
    return channel_access.require_sight(conn, caller, home_id).id
