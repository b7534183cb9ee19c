"""Runs a delivery worker."""

import os
import tempfile

from compass_core.settings import Settings


def run(settings: Settings) -> None:
    with tempfile.TemporaryDirectory(prefix="compass-worker-") as metrics_folder:
        # The worker's processes share metrics through files, and prometheus_client reads this
        # variable when it is first imported.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics_folder
        # Files in the current folder must not shadow what a spawned process imports.
        os.environ["PYTHONSAFEPATH"] = "1"
        from compass_delivery.worker import work

        work(settings)
