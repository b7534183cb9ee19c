"""The pytest plugin."""

import os
from collections.abc import Iterator
from importlib.util import find_spec

import pytest

from compass_client.testing._fleet import Fleet, new_workspace, running_fleet


@pytest.fixture(scope="session")
def _compass_variables(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, str]]:
    if find_spec("compass_cli") is None:
        pytest.skip("compass_fleet needs Compass's server. Install its repository too.")
    with running_fleet(tmp_path_factory.mktemp("compass")) as variables:
        yield variables


@pytest.fixture
def compass_fleet(
    _compass_variables: dict[str, str], monkeypatch: pytest.MonkeyPatch
) -> Iterator[Fleet]:
    """A new workspace in a throwaway fleet. The COMPASS_ variables lead there, as its admin."""
    for name in [each for each in os.environ if each.startswith("COMPASS_")]:
        monkeypatch.delenv(name)
    with new_workspace(_compass_variables) as fleet:
        monkeypatch.setenv("COMPASS_URL", fleet.url)
        monkeypatch.setenv("COMPASS_HTTP_URL", fleet.http_url)
        monkeypatch.setenv("COMPASS_KEY", fleet.key)
        yield fleet
