"""The entry point of `compass`."""

import os
import sys


def _hook(arguments: list[str]) -> None:
    if len(arguments) == 2 and arguments[0] == "--connection" and arguments[1]:
        from compass_cli.coding.hand_off import hand_off
        from compass_cli.coding.under_run import is_under_run

        arguments[1] = os.path.abspath(arguments[1])
        if is_under_run() or hand_off(arguments[1]):
            os._exit(0)

    from compass_cli.coding.events import answer_and_exit

    answer_and_exit(arguments)


def main() -> None:
    # A coding agent runs the hook after every tool call, which cannot afford to load click.
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        _hook(sys.argv[2:])

    from compass_cli.main import main as run_command

    run_command()


if __name__ == "__main__":
    main()
