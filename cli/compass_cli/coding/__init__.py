"""Claude Code and Codex as agents. A *harness* is such a program, which calls our hooks.

`compass hook` runs after every tool call, so `events`, `exchange`, `session`, `calls` and
`connection` import click, protobuf and the SDK only once they need them.
"""
