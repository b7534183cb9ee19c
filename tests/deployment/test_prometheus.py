"""The rules and the dashboard, on Debian's Prometheus."""

import json
import math
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace
from urllib.parse import urlencode

import grpc
import pytest

from compass_cli.common.scraping import SCRAPE_ERRORS, get
from compass_cli.stack import local_fleet
from compass_cli.stack.child import Child
from compass_cli.stack.ports import HOST, free_port
from compass_cli.stack.reaper import Reaper
from compass_core.db.database import Database
from compass_core.settings import Settings
from tests.delivery.helpers import make_team
from tests.monitoring.pages import ROOT
from tests.support.listener import Listener
from tests.support.waiting import wait_until
from tests.support.world import World

RULES = ROOT / "deploy/prometheus"
PANELS = json.loads((ROOT / "deploy/grafana/dashboards/compass.json").read_text())["panels"]
_SELECTOR = re.compile(r"(?:[\w:]*compass_[\w:]+|\bup\b)(?:\{.*?\})?")


def program(name):
    return shutil.which(name) or pytest.fail(f"No {name}. Install Debian's package prometheus.")


class Prometheus(Child):
    """The shipped rules, over targets on loopback that are labelled as the shipped job would."""

    def __init__(self, folder, services, reaper):
        self.port = free_port()
        targets = [
            {"targets": [f"{HOST}:{service.metrics_port}"], "labels": {"service": name}}
            for name, service in services.items()
        ]
        configuration = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES / "recording.yml"), str(RULES / "alerts.yml")],
            "scrape_configs": [{"job_name": "compass", "static_configs": targets}],
        }
        (folder / "prometheus.yml").write_text(json.dumps(configuration))
        argv = [
            program("prometheus"),
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'series'}",
            f"--web.listen-address={HOST}:{self.port}",
        ]
        super().__init__("prometheus", argv, {}, folder, reaper)

    def is_ready(self):
        with suppress(*SCRAPE_ERRORS):
            return get(self.port, "/-/ready")[0] == 200
        return False

    def ask(self, path, **parameters):
        status, text = get(self.port, f"/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, (parameters, text)
        return json.loads(text)["data"]

    def rules(self, kind):
        return [rule for group in self.ask("rules", type=kind)["groups"] for rule in group["rules"]]

    def assert_data_for(self, queries):
        def has_data(query):
            series = self.ask("query", query=query)["result"]
            return any(not math.isnan(float(each["value"][1])) for each in series)

        assert queries
        with suppress(AssertionError):
            wait_until(lambda: all(map(has_data, queries)), timeout=25)
        assert [query for query in queries if not has_data(query)] == []


def keep_busy(world, stopping):
    """Steers and delivers, to one agent that listens and one that polls late, and a refusal."""
    team = make_team(world)
    with closing(Listener(world).attach(team.dev)) as stream:
        while not stopping.wait(0.05):
            team.post("news")
            team.post("@dev @qa look")
            for each in stream.take(team.dev, 2):
                stream.ack(team.dev, [each.id])
            team.qa.Ack(message_ids=[each.message.id for each in team.qa.fetch().deliveries])
            with suppress(grpc.RpcError):
                team.qa.GetMessage(message_id=team.channel.id)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    with (
        local_fleet(folder / "fleet") as fleet,
        closing(Database(Settings(database_url=fleet.env["COMPASS_DATABASE_URL"]))) as database,
        closing(Reaper()) as reaper,
        ThreadPoolExecutor(1) as threads,
    ):
        api = SimpleNamespace(address=fleet.env["COMPASS_URL"])
        world = World(SimpleNamespace(database=database, api=api, connections={}))
        stopping = threading.Event()
        server = Prometheus(folder, fleet.services, reaper)
        load = threads.submit(keep_busy, world, stopping)
        try:
            server.start()
            yield server
        finally:
            stopping.set()
            server.kill()
        load.result()
        world.connection(api.address).close()


@pytest.mark.parametrize(
    "command", ["check config --lint-fatal prometheus.yml", "test rules alerts.test.yml"]
)
def test_promtool_passes(command):
    done = subprocess.run(
        [program("promtool"), *command.split()], cwd=RULES, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr


def test_a_unit_test_makes_each_alert_fire():
    alerts = re.findall(r"- alert: (\w+)", (RULES / "alerts.yml").read_text())
    fired = re.findall(
        r"alertname: (\w+)\n +exp_alerts:\n", (RULES / "alerts.test.yml").read_text()
    )

    assert set(fired) == set(alerts)


def test_every_dashboard_query_returns_data(prometheus):
    queries = [target["expr"] for panel in PANELS for target in panel.get("targets", [])]

    assert "compass_fanout_latency_seconds" in queries[0]
    prometheus.assert_data_for([query.replace("$__rate_interval", "1m") for query in queries])


def test_every_recording_rule_returns_data(prometheus):
    prometheus.assert_data_for([rule["name"] for rule in prometheus.rules("record")])


def test_every_alert_reads_series_that_exist_and_is_quiet(prometheus):
    queries = " ".join(rule["query"] for rule in prometheus.rules("alert"))

    prometheus.assert_data_for(set(_SELECTOR.findall(queries)))
    assert {rule["health"] for rule in prometheus.rules("alert")} == {"ok"}
    # Nor pending, which an alert is while it waits to fire.
    wait_until(lambda: prometheus.ask("alerts")["alerts"] == [])
