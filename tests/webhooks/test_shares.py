from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

from compass_delivery.shares import ThreadShares


def test_each_slow_workspace_leaves_half_of_the_threads_and_gives_its_own_back():
    shares = ThreadShares(32, patience_seconds=0)

    for _ in range(2):
        with ExitStack() as held:
            taken = [
                sum(held.enter_context(shares.thread_for(name)) for _ in range(40))
                for name in "abcd"
            ]
        assert taken == [16, 8, 4, 2]


def test_no_task_of_a_quick_workspace_is_put_off():
    shares = ThreadShares(2, patience_seconds=60)

    def run():
        with shares.thread_for("a") as may_run:
            return may_run

    with ThreadPoolExecutor(1) as pool:
        with shares.thread_for("a"):
            second = pool.submit(run)
            assert not wait([second], timeout=0.05).done
        assert second.result(timeout=30)
