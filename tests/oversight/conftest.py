from tests.cli.conftest import compass
from tests.delivery.conftest import team
from tests.sdk.conftest import admin, runner

__all__ = ["admin", "compass", "runner", "team"]
