"""Faults that a test brings about in its own servers."""

import signal
from contextlib import contextmanager, suppress

import psutil

from compass_core.ids import new_id

SLEEP = "WHILE NOT pg_try_advisory_xact_lock_shared({lock}) LOOP PERFORM pg_sleep(0.02); END LOOP"
SESSIONS = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
SLEEPING = f"{SESSIONS} AND wait_event = 'PgSleep'"


def raising(sqlstate):
    return f"RAISE 'on purpose' USING ERRCODE = '{sqlstate}'"


@contextmanager
def slow_or_failing(fleet, verb, table, action=SLEEP, when="true"):
    """While it lasts, such statements sleep or raise. `when` may read their rows as `changed`."""
    name, lock = f"fault_{new_id()[-12:]}", int(new_id()[-12:], 16)
    engine = fleet.owner_engine.execution_options(isolation_level="AUTOCOMMIT")
    with engine.connect() as conn:
        conn.exec_driver_sql(
            f"""
            SELECT pg_advisory_lock({lock});
            CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF {when} THEN {action.format(lock=lock)}; END IF;
                RETURN NULL;
            END $$;
            CREATE TRIGGER {name} AFTER {verb} ON {table}
            REFERENCING {"OLD" if verb == "DELETE" else "NEW"} TABLE AS changed
            EXECUTE FUNCTION {name}();
            """
        )
        try:
            yield
        finally:
            conn.exec_driver_sql(f"SELECT pg_advisory_unlock({lock})")
            conn.exec_driver_sql(f"DROP FUNCTION {name} CASCADE")


@contextmanager
def reconnected_under(servers, fleet, alteration, undoing):
    """Alters the fleet's database, and ends its connections so that new ones meet the change."""
    name = fleet.owner_engine.url.database
    with servers.postgres.connect_as_superuser() as conn:
        conn.execute(f"ALTER DATABASE {name} {alteration}")
        conn.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name]
        )
        try:
            yield
        finally:
            conn.execute(f"ALTER DATABASE {name} {undoing}")
            fleet.owner_engine.dispose()


def family(child):
    parent = psutil.Process(child.pid)
    return [parent, *parent.children(recursive=True)]


@contextmanager
def frozen(processes):
    def send(number):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)
