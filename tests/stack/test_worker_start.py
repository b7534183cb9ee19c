"""A worker where its processes are spawned, as on macOS, and where Celery has been used before."""

import json
from contextlib import closing

import psutil
import pytest

from compass_cli.stack.ports import HOST, free_port
from compass_core.broker.broker import Broker
from compass_core.errors import StartupError
from compass_core.ids import new_id
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

# What billiard chooses by itself on macOS.
SPAWN = """
from billiard import context
context._default_context._default_context = context._concrete_contexts["spawn"]
"""
FORGETFUL = """
from celery import current_app, signals
signals.worker_process_init.connect(lambda **_: current_app.tasks.clear(), weak=False)
"""


def customise(fleet, source):
    (fleet.folder / "sitecustomize.py").write_text(source)
    fleet.env["PYTHONPATH"] = str(fleet.folder)


def test_spawned_processes_route_log_and_count(own_fleet, listen):
    own_fleet.start_api()
    customise(own_fleet, SPAWN)
    worker = own_fleet.start_worker(log_level="DEBUG", log_format="json")
    assert worker.metric("compass_worker_tasks_total", task="trial", outcome="ok") == 1
    world = own_fleet.world()
    scout = world.agent("scout")
    stream = listen(scout)

    message = world.admin.post(world.channel("news", [scout]), "@scout hello")

    assert stream.texts(scout, 1) == ["@scout hello"]
    wait_until(lambda: worker.metric("compass_worker_tasks_total", task="route", outcome="ok"))
    children = psutil.Process(worker.pid).children()
    assert any("spawn_main" in " ".join(child.cmdline()) for child in children)
    lines = [json.loads(line) for line in worker.log().splitlines()]
    assert message.id in {line.get("message_id") for line in lines}


def test_a_worker_that_cannot_run_a_task_is_never_ready(own_fleet):
    customise(own_fleet, FORGETFUL)

    with pytest.raises(StartupError, match=r"could not run a task.*NotRegistered"):
        own_fleet.start_worker()


def test_a_worker_tries_its_pool_ahead_of_a_long_queue(own_fleet):
    # Every route task will wait for this lock, so none that is queued can finish.
    with closing(Broker(own_fleet.settings)) as broker, own_fleet.owner_engine.begin() as conn:
        conn.exec_driver_sql("LOCK TABLE unrouted")
        broker.request_routing([(new_id(), new_id()) for _ in range(100)])

        worker = own_fleet.start_worker(worker_concurrency=1)

        assert worker.metric("compass_worker_tasks_total", task="route") == 0


def test_celerys_own_variables_change_nothing(own_fleet, listen):
    elsewhere = f"redis://{HOST}:{free_port()}/0"
    own_fleet.env |= {
        "CELERY_BROKER_URL": elsewhere,
        "CELERY_BROKER_READ_URL": elsewhere,
        "CELERY_BROKER_WRITE_URL": elsewhere,
        "CELERY_RESULT_BACKEND": "missing://",
        "CELERY_CONFIG_MODULE": "missing",
        "CELERY_LOADER": "missing:Loader",
        "DJANGO_SETTINGS_MODULE": "missing",
        "FORKED_BY_MULTIPROCESSING": "1",
    }
    own_fleet.start_all()
    world = own_fleet.world()
    scout = world.agent("scout")
    world.admin.post(world.channel("news", [scout]), "@scout hello")

    assert listen(scout).texts(scout, 1) == ["@scout hello"]
    assert not [each.name for each in own_fleet.services if "Django" in each.log()]
