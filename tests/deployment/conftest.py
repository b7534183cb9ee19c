from contextlib import closing

import pytest

from tests.deployment.drills import Site


@pytest.fixture
def site(servers, tmp_path):
    with closing(Site(servers, tmp_path)) as site:
        yield site
