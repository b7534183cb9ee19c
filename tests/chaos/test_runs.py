"""The command, on real fleets."""

import json
import subprocess
import sys
from itertools import chain, islice
from pathlib import Path

import pytest

from chaos import history
from chaos.checker import VIOLATIONS
from chaos.schedule import KINDS, bursts

ROOT = Path(__file__).parents[2]


def chaos(*arguments):
    command = [sys.executable, "-m", "chaos", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def summary_of(result):
    assert result.stdout.endswith("}\n"), result.stdout + result.stderr
    return json.loads(result.stdout.splitlines()[-1])


@pytest.mark.timeout(300)
def test_every_kind_of_fault_breaks_no_promise(tmp_path):
    # The other tests share the machine, so speed is left to `make chaos`.
    result = chaos(
        *("--seed", 1, "--seconds", 0, "--faults", len(KINDS), "--overlap", 10),
        *("--agents", 24, "--max-recovery", 120, "--out", tmp_path),
    )
    summary = summary_of(result)
    assert {name: summary[name] for name in VIOLATIONS if summary[name]} == {}, result.stdout
    assert summary["faults_by_kind"].keys() == KINDS.keys()
    assert summary["required"] > 0
    assert result.returncode == 0


def test_with_no_sweeper_a_dropped_enqueue_is_reported_as_loss_and_can_be_checked_again(tmp_path):
    result = chaos(
        *("--sabotage", "--seed", 5, "--seconds", 2, "--patience", 3),
        *("--agents", 20, "--rate", 40, "--out", tmp_path),
    )
    summary = summary_of(result)
    assert (result.returncode, summary["passed"], summary["seed"]) == (1, False, 5)
    assert summary["lost"] > 0
    assert summary["deliveries"] > 0, "the other channels go on"
    assert "| api-1 memory |" in result.stdout
    assert "| messages table |" in result.stdout

    again = chaos("--check", tmp_path)
    assert (again.returncode, summary_of(again)) == (1, summary)


def test_the_seed_alone_decides_the_schedule():
    def strikes(seed):
        return list(islice(chain.from_iterable(bursts(seed, list(KINDS), 3)), len(KINDS)))

    assert strikes(1) == strikes(1) != strikes(2)
    assert {strike.kind for strike in strikes(2)} == KINDS.keys()


def test_the_history_of_a_run_that_was_killed_can_be_read(tmp_path):
    recorder = history.Recorder(tmp_path / "history.jsonl")
    recorder.add(history.Start(1, (2, 3)))
    recorder.close()
    with recorder.path.open("a") as file:
        file.write('{"type":"Po')
    assert list(history.read(recorder.path)) == [history.Start(1, (2, 3))]
