"""Queues on a fleet that lacks a part."""

from compass_cli.stack.ports import free_port
from tests.delivery.helpers import query
from tests.queues.support import Pool
from tests.support.waiting import wait_until


def test_jobs_flow_with_no_redis_and_no_celery_worker_and_their_depth_shows(own_fleet, listen):
    nowhere = f"redis://127.0.0.1:{free_port()}/0"
    own_fleet.start_api(redis_url=nowhere)
    sweeper = own_fleet.start_sweeper(redis_url=nowhere, sweep_interval_seconds=0.2)
    pool = Pool(own_fleet.world())
    stream = listen(pool.w1)

    pool.post("a", "b", "c")
    (first,) = stream.take(pool.w1, 1)

    query(pool.world, "UPDATE jobs SET queued_at = now() - interval '1h'")
    wait_until(lambda: sweeper.metric("compass_oldest_job_seconds") >= 3_600)
    assert sweeper.metric("compass_waiting_jobs") == 2
    stream.ack(pool.w1, [first.id])
    assert [first.text, stream.take(pool.w1, 1)[0].text] == ["a", "b"]
