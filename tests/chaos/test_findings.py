"""What fault runs have found, each brought about on purpose."""

import re

from tests.support.waiting import wait_until


def test_a_worker_waits_no_longer_for_redis_the_longer_it_is_down(own_fleet):
    worker = own_fleet.start_worker()
    own_fleet.redis.kill()

    def first_waits():
        waits = re.findall(r"Trying again in ([\d.]+) second", worker.log())
        return waits[:2] if len(waits) >= 2 else None

    assert wait_until(first_waits, timeout=30) == ["1.00", "1.00"]
