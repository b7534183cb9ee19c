"""Runs the workloads, and reports each target."""

import asyncio
import gc
import json
import resource
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import click
import uvloop

from bench import chart
from bench.load import GC_THRESHOLD
from bench.report import print_targets
from bench.stage import Stage
from bench.workloads import (
    brokers,
    flood,
    history,
    hook,
    idle_streams,
    jobs,
    mention_all,
    one_agent,
    requests,
    scale,
    slow_handlers,
    task_per_recipient,
    timers,
)
from compass_cli.stack.binaries import find_program

DEFAULT_WORKLOADS = {
    "one-connection": brokers.one_connection,
    "stream-each": brokers.stream_each,
    "slow-handlers": slow_handlers.run,
    "task-per-recipient": task_per_recipient.run,
    "one-agent": one_agent.latency,
    "requests": requests.run,
    "jobs": jobs.run,
    "posts": one_agent.posts,
    "mention-all": mention_all.run,
    "flood": flood.run,
    "scale": scale.run,
    "idle-streams": idle_streams.run,
    "hook": hook.run,
    "timers": timers.run,
}
WORKLOADS = {**DEFAULT_WORKLOADS, "history": history.run}


@click.command()
@click.argument("workloads", nargs=-1, type=click.Choice(WORKLOADS))
@click.option("--rounds", default=1, type=click.IntRange(1), help="How often to take each figure.")
@click.option(
    "--chart",
    "chart_path",
    default="build/bench.png",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Where to draw the figures.",
)
def main(workloads: tuple[str, ...], rounds: int, chart_path: Path) -> None:
    """Run these workloads, or all but history. The last line printed is JSON."""
    try:  # Now, rather than lose a long run at its end.
        chart_path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=chart_path.parent).close()
    except OSError as error:
        raise click.FileError(str(chart_path), error.strerror) from None
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    find_program("postgres")  # A first use downloads it, which needs an event loop of its own.
    gc.set_threshold(GC_THRESHOLD)
    names = workloads or tuple(DEFAULT_WORKLOADS)
    targets = []
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        # One loop, because gRPC goes on delivering to every loop that it has seen.
        runner = stack.enter_context(asyncio.Runner(loop_factory=uvloop.new_event_loop))
        stage = Stage(stack, Path(folder), rounds)
        for number, name in enumerate(names, 1):
            print(f"{name} ({number} of {len(names)}, at {time.monotonic() - began:.0f} s)")
            targets += runner.run(WORKLOADS[name](stage))
    print_targets(targets)
    for name, description in stage.peers.items():
        print(f"{name}: {description}")
    if stage.figures:
        chart.draw(stage.figures, chart_path)
        print(f"Chart: {chart_path}")
    else:
        print("No chart, since these workloads have nothing to draw.")
    print(json.dumps({"targets": [target.as_json() for target in targets]}))


if __name__ == "__main__":
    main()
