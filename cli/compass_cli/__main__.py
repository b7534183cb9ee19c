"""The entry point of `compass`."""

import sys


def main() -> None:
    # A coding agent runs the hook after every tool call, which cannot afford to load click.
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        from compass_cli.coding.events import answer_and_exit

        answer_and_exit(sys.argv[2:])

    from compass_cli.main import main as run_command

    run_command()


if __name__ == "__main__":
    main()
