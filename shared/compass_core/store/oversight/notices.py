"""Notices from `compass`: of loops and storms, of bad turns, of parked mail, and of limits."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import timedelta
from itertools import islice

from sqlalchemy import Connection

from compass.rates import amount_in_words, rate_in_words
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.store.base import due_notices
from compass_core.store.channels import dms
from compass_core.store.messages import posts
from compass_core.store.routing import occasions

_SQL = load_queries(__file__)

# Turns that began together lapse over a few sweeps, and their manager is told once.
_GATHER_LAPSES = timedelta(seconds=3)
_MOST_NAMED = 20
LAST_WORD = "The last word from"
_QUOTE = re.compile(rf"^({LAST_WORD} [^:]*: )`(.*)`$", re.MULTILINE)
_LONG_WORD = re.compile(r"\w{6,}")
_OF_LOOP = (
    "Agents may be talking in circles in {channels}. Posts by {agents} went over their hop budget, "
    "so they are stored but not delivered. `compass paused` lists them, and "
    "`compass resume {first}` delivers the first."
)
_OF_STORM = (
    "Agents were multiplying each other's posts in {channels}: {agents}. Their further answers are "
    "stored but not delivered. `compass paused` lists them, and `compass drop --in CHANNEL` gives "
    "them up. `compass resume --in CHANNEL` delivers them, so first change or pause the agents, or "
    "each will answer every one."
)
_OF_AGENTS = {
    "ill": "Every turn is failing for {}. The mail is kept, and is tried again ever more rarely.",
    "parked": "Mail was parked for {}. `compass parked` lists it, to retry or to discard.",
    "refused": "A scheduled post of {} could not be made. `compass schedule list` shows it.",
}


def workspaces_to_notify(conn: Connection) -> list[str]:
    return _SQL["WorkspacesToNotify"].column(conn)


def note_lapses(conn: Connection, agent_ids: Collection[str]) -> None:
    _SQL["NoteLapses"].run(conn, agent_ids=id_array(agent_ids))


def tell_of_lapses(conn: Connection) -> int:
    rows = _SQL["TakeLapses"].rows(conn, gather=_GATHER_LAPSES)
    for row in rows:
        text = (
            f"Turns lapsed without being ended or renewed: {_named(row.agent_handles)}. "
            "Their messages will be offered again."
        )
        posts.post_text(
            conn,
            posts.SYSTEM,
            row.home_channel_id or dms.notices_of(conn, row.id, row.handle),
            text,
        )
    return len(rows)


def tell_of_agents(conn: Connection) -> int:
    rows = due_notices.take(conn)
    for row in rows:
        text = _OF_AGENTS[row.kind].format(_named(row.agent_handles))
        text += _last_words(row.agent_handles, row.errors)
        _tell_owner(conn, row, text, "parked" if row.kind == "parked" else None)
    return len(rows)


def tell_of_loops(conn: Connection) -> int:
    rows = _SQL["TakeLoops"].rows(conn)
    for row in rows:
        text = (_OF_STORM if row.is_storm else _OF_LOOP).format(
            agents=_named(row.author_handles),
            channels=_named(row.channel_names),
            first=row.message_id,
        )
        _tell_owner(conn, row, text, "held")
    return len(rows)


def tell_of_limits(conn: Connection, limits: Sequence[AnyRow]) -> None:
    for row in limits:
        whose = f"The subtree of {_as_code(row.handle)}"
        rate = rate_in_words(row.kind, row.amount, row.period_seconds)
        if row.due_percent < 100:
            used = amount_in_words(row.kind, row.used)
            text = f"{whose} has used 80% or more of its limit of {rate}: {used} so far."
        else:
            text = (
                f"{whose} has reached its limit of {rate}. Its mail waits until the period ends, "
                f"or you raise that with `compass limit {row.handle} --{row.kind}`."
            )
        _tell_owner(conn, row, text, "limit")


def without_quotes_of(notice: str, text: str) -> str:
    """An agent's error may quote a message. One that has a long word of `text` is taken to."""

    def judged(quote: re.Match[str]) -> str:
        is_quoting = any(word in text for word in _LONG_WORD.findall(quote[2]))
        return f"{quote[1]}[Redacted]" if is_quoting else quote[0]

    return _QUOTE.sub(judged, notice)


def _tell_owner(conn: Connection, row: AnyRow, text: str, kind: occasions.Notice | None) -> None:
    channel_id = dms.notices_of(conn, row.owner_id, row.owner_handle)
    message_id = posts.post_text(conn, posts.SYSTEM, channel_id, text)
    if kind:
        occasions.note_notice(conn, row.owner_id, message_id, kind)


def _last_words(handles: Sequence[str], errors: Sequence[str]) -> str:
    """Each different error once, with the agents that gave it."""
    by_error = defaultdict[str, list[str]](list)
    for handle, error in zip(handles, errors, strict=True):
        if error.strip():
            by_error[_as_code(error)].append(handle)
    return "".join(
        f"\n\n{LAST_WORD} {_named(some)}: {error}"
        for error, some in islice(by_error.items(), _MOST_NAMED)
    )


def _as_code(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").split()) + "`"


def _named(handles: Sequence[str]) -> str:
    # As code and without an `@`, so that naming an agent steers nobody.
    named = ", ".join(map(_as_code, handles[:_MOST_NAMED]))
    return f"{named} and {len(handles) - _MOST_NAMED} more" if handles[_MOST_NAMED:] else named
