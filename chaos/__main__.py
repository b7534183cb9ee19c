"""`python -m chaos`."""

import asyncio
import logging
import os
import secrets
import shutil
import signal
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

# Before gRPC loads. Services are only ever forked to exec, and its fork handlers would stall that.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")

import click
import msgspec

from chaos.check.verdict import Limits
from chaos.faults.mutants import MUTANTS
from chaos.faults.schedule import KINDS
from chaos.history import Recorder
from chaos.load.cast import FEWEST_AGENTS
from chaos.report import report
from chaos.run import Plan, Run
from chaos.stage.fleet import running_fleet
from compass_core.errors import StartupError

_HISTORY = "history.jsonl"
_RUNS = Path("build/chaos")
_POSITIVE = click.FloatRange(0, 10**6, min_open=True)


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.option("--seed", type=int, help="Repeat a run's schedule of faults.  [default: a new one]")
@click.option("--seconds", type=click.FloatRange(0, 10**6), default=100, help="Least time of load.")
@click.option("--faults", type=click.IntRange(0), default=0, help="Go on until this many struck.")
@click.option("--deliveries", type=click.IntRange(0), default=0, help="And this many were made.")
@click.option("--only", type=click.Choice(list(KINDS)), multiple=True, help="Use just this fault.")
@click.option("--overlap", type=click.IntRange(1, 50), default=3, help="Most faults in a burst.")
@click.option(
    "--lasting",
    type=click.FloatRange(0, 120, min_open=True),
    help="Seconds for every fault.  [default: up to 7, and 15 for an outage]",
)
@click.option("--agents", type=click.IntRange(FEWEST_AGENTS, 1_000), default=100, help="How many.")
@click.option("--rate", type=click.FloatRange(1, 1_000), default=15, help="Posts a second.")
@click.option("--steady", is_flag=True, help="No faults. Sample memory and table sizes.")
@click.option("--sabotage", is_flag=True, help="No sweeper, and no enqueue for one channel.")
@click.option(
    "--mutant", "mutants", type=click.Choice(list(MUTANTS)), multiple=True, help="Plant this bug."
)
@click.option("--patience", type=_POSITIVE, default=60, help="Seconds until late mail is lost.")
@click.option(
    "--max-recovery", type=_POSITIVE, default=Limits.recovery, help="Seconds allowed to catch up."
)
@click.option(
    "--max-steer", type=_POSITIVE, default=Limits.steer, help="Seconds for a steer, outside faults."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the history and the logs in this new folder, even if the run passes.",
)
@click.option(
    "--check",
    type=click.Path(exists=True, path_type=Path),
    help="Run nothing, and check the history of an earlier run.",
)
def main(
    seed: int | None,
    only: tuple[str, ...],
    max_recovery: float,
    max_steer: float,
    out: Path | None,
    check: Path | None,
    **options: Any,
) -> None:
    """Break a local fleet under load, and check that it kept its promises."""
    limits = Limits(max_recovery, max_steer)
    if check is not None:
        sys.exit(not _check(check / _HISTORY if check.is_dir() else check, limits))
    options["steady"] |= options["sabotage"]
    if options["steady"] and (only or options["faults"] or options["deliveries"]):
        raise click.UsageError("A run without faults lasts --seconds. Leave the other goals out.")
    seed = secrets.randbelow(10**6) if seed is None else seed
    plan = Plan(seed=seed, kinds=list(dict.fromkeys(only or KINDS)), **options)
    folder = _new_folder(out, seed)
    print(f"Seed {seed}. The history and the logs are in {folder}.")
    _run(plan, folder)
    passed = report(folder / _HISTORY, limits)
    if passed and out is None:
        shutil.rmtree(folder)
    sys.exit(not passed)


def _check(path: Path, limits: Limits) -> bool:
    try:
        return report(path, limits)
    except (OSError, msgspec.DecodeError) as error:
        raise click.ClickException(f"{path} is not a run's {_HISTORY}: {error}") from None


def _new_folder(out: Path | None, seed: int) -> Path:
    try:
        (out or _RUNS).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise click.ClickException(f"{error}. Name another folder with --out.") from None
    if out is not None and any(out.iterdir()):
        raise click.ClickException(f"{out} is not empty. Name a new folder with --out.")
    return out or Path(tempfile.mkdtemp(prefix=f"seed-{seed}-", dir=_RUNS))


def _run(plan: Plan, folder: Path) -> None:
    # The SDK logs every reconnect and every failed turn.
    log = logging.FileHandler(folder / "clients.log", delay=True)
    logging.basicConfig(handlers=[log], format="%(asctime)s %(message)s")
    # SIGTERM unwinds as Ctrl-C does, also in a background job, which starts with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with (
            running_fleet(folder, sweepers=not plan.sabotage, mutants=plan.mutants) as fleet,
            closing(Recorder(folder / _HISTORY)) as recorder,
        ):
            asyncio.run(Run(plan, fleet, recorder).perform())
    except StartupError as error:
        if not any(folder.iterdir()):
            folder.rmdir()
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main(prog_name="python -m chaos")
