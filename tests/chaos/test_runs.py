"""The command, on real fleets."""

import json
import subprocess
import sys
from itertools import chain, islice
from pathlib import Path

import pytest

from chaos import history
from chaos.check.verdict import VIOLATIONS
from chaos.faults.mutants import MUTANTS, patch
from chaos.faults.schedule import KINDS, bursts

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def chaos(*arguments):
    command = [sys.executable, "-m", "chaos", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def summary_of(result):
    assert result.stdout.endswith("}\n"), result.stdout + result.stderr
    return json.loads(result.stdout.splitlines()[-1])


@pytest.mark.timeout(600)
def test_every_kind_of_fault_breaks_no_promise(tmp_path):
    # The other tests share the machine, so speed is left to `make chaos`.
    result = chaos(
        *("--seed", 1, "--seconds", 0, "--faults", len(KINDS), "--overlap", 10),
        *("--agents", 24, "--max-recovery", 120, "--max-steer", 10, "--out", tmp_path),
    )
    summary = summary_of(result)
    assert {name: summary[name] for name in VIOLATIONS if summary[name]} == {}, result.stdout
    assert summary["faults_by_kind"].keys() == KINDS.keys()
    assert summary["required"] > 0
    assert summary["timed_steers"] > 0
    assert summary["watched_turns"] > 0
    assert summary["held_posts"] > 0
    assert summary["errands"] > 0
    assert result.returncode == 0


# Mutants that raise different counts share a run, with the load that brings them out.
HUNTS = [
    (
        {
            "ack_on_hand_over": ["lost"],
            "ignore_pause": ["not_owed"],
            "deliver_mid_turn": ["mid_turn"],
            "clip_cached_text": ["garbled"],
        },
        ("--only", "kill_agent", "--faults", 2, "--seconds", 0),
    ),
    (
        # A replay may bring what was skipped, too late.
        {
            "skip_position": ["lost", "out_of_order"],
            "hold_steers": ["late_steers"],
            "drop_acks": ["unsettled"],
            "steer_next_door": ["crossed"],
            "answer_again": ["answered_twice"],
        },
        ("--steady", "--seconds", 6),
    ),
]


@pytest.mark.parametrize(("mutants", "load"), HUNTS, ids=[" ".join(each) for each, _ in HUNTS])
def test_a_subtle_mutant_is_caught(mutants, load, tmp_path):
    result = chaos(
        *(f"--mutant={name}" for name in mutants),
        *(*load, "--seed", 1, "--agents", 20, "--patience", 5, "--out", tmp_path),
    )
    summary = summary_of(result)
    missed = [name for name, counts in mutants.items() if not any(map(summary.get, counts))]
    assert (missed, summary["surprises"], result.returncode) == ([], 0, 1), result.stdout


def test_every_mutant_is_hunted():
    assert {name for mutants, _ in HUNTS for name in mutants} == MUTANTS.keys()


@pytest.mark.parametrize("point", [("withdraw",), ("add", "reader")])
def test_a_mutant_whose_patch_point_is_gone_refuses_to_start(point):
    class Frame:
        def add(self, slot): ...

    with pytest.raises(SystemExit, match=r"patch point Frame\.\w+\(.*\) is gone"):
        patch(Frame, *point)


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


def test_outages_are_rare_and_strike_alone():
    some = list(islice(bursts(1, list(KINDS), 6), 200))
    outages = [burst for burst in some if any(each.kind.startswith("outage") for each in burst)]
    assert {len(burst) for burst in outages} == {1}
    assert len(outages) < sum(map(len, some)) / 30


def test_the_history_of_a_run_that_was_killed_can_be_read(tmp_path):
    recorder = history.Recorder(tmp_path / "history.jsonl")
    recorder.add(history.Start(1, (2, 3)))
    recorder.close()
    with recorder.path.open("a") as file:
        file.write('{"type":"Po')
    assert list(history.read(recorder.path)) == [history.Start(1, (2, 3))]
