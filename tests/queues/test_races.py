"""A cursor in a queue also shrinks, so nothing may write back an older copy of it."""

from concurrent.futures import ThreadPoolExecutor

from compass_core.store.work import dealing
from tests.delivery.helpers import query
from tests.queues.support import Pool, take, taken
from tests.support.waiting import wait_until


def test_an_ack_leaves_alone_an_answer_that_became_owed_meanwhile(fleet, world):
    pool = Pool(world, workers=1)
    job = pool.post("job")
    take(pool.w1)
    answer = pool.post("answer", reply_to_message_id=job.id)
    ((position,),) = query(
        world, f"SELECT position FROM channel_log WHERE message_id = '{answer.id}'"
    )

    with ThreadPoolExecutor() as threads, fleet.database.transaction(world.id) as conn:
        dealing.owe_answers(conn, pool.id, {position: pool.w1.id}, [])
        pid = conn.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        acking = threads.submit(pool.w1.Ack, message_ids=[job.id])
        blocked = (
            f"SELECT 1 FROM pg_locks WHERE NOT granted AND {pid} = ANY (pg_blocking_pids(pid))"
        )
        wait_until(lambda: query(world, blocked))
    acking.result()

    assert taken(pool.w1) == ["answer"]
    assert pool.counts() == {}
