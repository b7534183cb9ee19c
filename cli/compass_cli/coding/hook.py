"""`compass hook` as click sees it. A harness's own calls skip click: see `compass_cli.__main__`."""

import click

from compass_cli.coding.events import answer

connection_option = click.option(
    "--connection",
    "folder",
    metavar="FOLDER",
    help="As saved by `compass connect`; else COMPASS_URL and COMPASS_KEY are used.",
)


def chosen_workspace() -> str | None:
    return click.get_current_context().find_root().params.get("workspace")


@click.command()
@connection_option
def hook(folder: str | None) -> None:
    """Hand mail to a coding agent. The hooks that `compass connect` adds call this.

    It reads a hook's input on standard input, and always exits 0.
    """
    answer(folder, chosen_workspace())
