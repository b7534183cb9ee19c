import textwrap

import pytest

from tests.cli.conftest import compass  # noqa: F401


@pytest.fixture
def write(tmp_path):
    def write(text, name="team.yaml"):
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return str(file)

    return write


@pytest.fixture
def apply(compass, write):  # noqa: F811
    """Gives the lines of its changes."""

    def apply(text, *options, name="team.yaml", **how):
        return compass.json("apply", write(text, name), *options, **how)["changes"]

    return apply
