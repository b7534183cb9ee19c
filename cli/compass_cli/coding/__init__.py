"""Claude Code and Codex as agents. A *harness* is such a program, which calls our hooks.

`compass hook` runs after every tool call, so it hands off to a `standby` if it can. For when it
cannot, `events`, `exchange`, `session`, `calls` and `connection` import click, protobuf and the SDK
only once they need them.
"""
