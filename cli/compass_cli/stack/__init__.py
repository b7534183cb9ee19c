"""A whole fleet on one machine: what `compass up`, the demo, the tests and the benchmark run."""

from compass_cli.stack.fleet import LocalFleet, local_fleet

__all__ = ["LocalFleet", "local_fleet"]
