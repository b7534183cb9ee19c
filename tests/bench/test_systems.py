"""The benchmark's harness counts right. Nothing here is timed."""

import asyncio
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from bench import cpu, fanout_profile, load
from bench.__main__ import main
from bench.fanout_profile import Profiled
from bench.load import MESSAGE_BYTES, Tally, latencies, saturate
from bench.report import Target, medians, tails
from bench.stage import Stage
from bench.systems.redis_streams import redis_streams_system


async def test_a_message_is_complete_when_each_recipient_has_it_and_a_repeat_hides_no_loss():
    tally = Tally("abc")
    text, complete = tally.expect()
    assert len(text.encode()) == MESSAGE_BYTES

    tally.received([text], ["a", "b"])
    tally.refuse_surplus()
    tally.received([text], ["a"])
    assert not complete.done()
    tally.received([text.encode()], ["c"], at=7.0)
    assert complete.result() == 7.0
    tally.received([text], ["c"])
    with pytest.raises(RuntimeError, match="2 receipts"):
        tally.refuse_surplus()


async def test_a_profile_has_the_first_receipt_and_the_cpu_time_until_the_last(monkeypatch):
    tally, now = Tally("ab"), 100
    clock = SimpleNamespace(perf_counter=lambda: now, process_time=lambda: now / 2)
    monkeypatch.setattr(load, "time", clock)
    monkeypatch.setattr(fanout_profile, "time", clock)

    profiled = Profiled(SimpleNamespace(tally=tally, send=lambda *_: asyncio.sleep(0)))
    one, other = tally.expect()[0], tally.expect()[0]
    await profiled.send(one, 0)
    await profiled.send(other, 0)

    for text, recipient in (one, "a"), (other, "a"), (one, "b"), (other, "b"):
        now += 2
        tally.received([text], [recipient])
        await asyncio.sleep(0)

    assert (profiled.until_first_receipt, profiled.client_cpu) == ([2, 4], [3, 4])


def test_a_chart_that_cannot_be_written_is_refused_before_any_workload(tmp_path):
    (tmp_path / "file").touch()

    result = CliRunner().invoke(main, ["timers", "--chart", str(tmp_path / "file/chart.png")])

    assert (result.exit_code, result.stdout) == (1, "")
    assert "chart.png" in result.stderr


def test_there_is_no_p99_of_fewer_than_200_samples():
    few, enough = (tails("Mail", {"it": [1] * count + [3]}) for count in (198, 199))

    assert (few.title, few["it"]) == ("Mail, slowest of 199 or more", 3_000)
    assert (enough.title, enough["it"]) == ("Mail, p99", 1_000)


def test_a_target_whose_baseline_stalled_is_invalid():
    p50 = medians("Mail", {"ours": [1] * 5, "steady": [2] * 5, "stalled": [2, 2, 20, 21, 22]})

    verdicts = [p50.target("", "ours", [peer], 1).as_json() for peer in ("steady", "stalled")]

    assert [(each["value"], each["met"], each["valid"]) for each in verdicts] == [
        (0.5, True, True),
        (0.05, False, False),
    ]


def test_a_target_is_met_on_its_own_side_of_the_bound():
    assert [Target("", value, 4, at_least=True).met for value in (3.9, 4)] == [False, True]
    assert [Target("", value, 4).met for value in (4, 4.1)] == [True, False]


async def test_a_peer_has_delivered_and_acked_everything_when_a_measurement_ends(tmp_path):
    with ExitStack() as stack:
        async with redis_streams_system(Stage(stack, tmp_path, 1), 5, 2) as system:
            assert len(await latencies(system, 3, 1_000)) == 3
            _, enough = system.tally.expect()
            saturating = asyncio.create_task(saturate(system, 4, 8, enough))
            while await system.poster.xlen("team") < 50:
                await asyncio.sleep(0)
            enough.set_result(0)
            await saturating

            stored = await system.poster.xlen("team")
            groups = await system.poster.xinfo_groups("team")
    assert [(each["entries-read"], each["pending"]) for each in groups] == [(stored, 0)] * 5


def test_a_service_is_charged_with_the_cpu_time_of_its_own_children():
    burn = "import time\nwhile time.process_time() < 0.2: pass"
    serve = f"import subprocess as s, sys; s.run([sys.executable, '-c', {burn!r}]); input('\\n')"
    before = cpu.seconds_by_program()

    argv = [sys.executable, "-u", "-c", serve, "compass_cli", "burner"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as service:
        service.stdout.readline()
        spent = cpu.seconds_since(before)
        service.communicate(b"\n")

    assert spent["burner"] >= 0.18
