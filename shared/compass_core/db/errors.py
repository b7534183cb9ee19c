"""Why PostgreSQL did not do sound work, by SQLSTATE. Any other error is the work's own fault."""

import sqlalchemy as sa


class DatabaseTrouble(Exception):
    """The same work may succeed another time. The text is one line, and safe to log."""


class Outage(DatabaseTrouble):
    """The database is down, silent, full or read-only. No work would have done better."""


class ReadOnly(Outage):
    """This connection can never write, though a new one might."""


class Contention(DatabaseTrouble):
    """Other work held a lock or a connection that this one needed."""


class Locked(Contention):
    """It gave up waiting for a lock. A part of it might not need that lock."""


class Race(Contention):
    """It lost to another transaction, and can be run again at once."""


class TooHeavy(DatabaseTrouble):
    """It took too long or too much memory. A part of it might not."""


# By SQLSTATE, or else by its class, which is the first two characters.
_TROUBLES: dict[str, type[DatabaseTrouble]] = {
    "08": Outage,  # connection exception
    "0A000": Race,  # a migration added a column under a prepared `SELECT *`
    "25006": ReadOnly,
    "25P03": TooHeavy,  # idle_in_transaction_session_timeout
    "25P04": TooHeavy,  # transaction_timeout
    "28": Outage,  # invalid authorization
    "40": Race,  # deadlock, or serialization failure
    "53": Outage,  # a full disk, or too many connections
    "53200": TooHeavy,  # out of memory
    "54": TooHeavy,  # program limit exceeded
    "55P03": Locked,  # lock_timeout
    "57": Outage,  # a shutdown, a crash or a restart
    "57014": TooHeavy,  # statement_timeout
    "58": Outage,  # an error of the operating system
}


def trouble_behind(error: sa.exc.DBAPIError) -> DatabaseTrouble | None:
    cause = str(error.orig).partition("\n")[0]
    if state := getattr(error.orig, "sqlstate", None):
        kind = _TROUBLES.get(state) or _TROUBLES.get(state[:2])
        return kind(cause) if kind else None
    # With no SQLSTATE the server never spoke: the connection failed, or the driver was misused.
    is_lost = isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError)
    return Outage(cause) if is_lost else None
