"""Finds the PostgreSQL and Redis programs, installing them on first use."""

import asyncio
import fcntl
import logging
import os
import platform
import shutil
from pathlib import Path

import platformdirs

from compass_core.errors import StartupError

log = logging.getLogger(__name__)

# A data folder can be opened only by the major version of PostgreSQL that made it.
_MAJOR_VERSIONS = {"postgresql": 18, "redis-server": 8}


def find_program(name: str) -> str:
    folders = os.environ.get("COMPASS_SERVER_PATH") or str(_installed_prefix() / "bin")
    program = shutil.which(name, path=folders)
    if program is None:
        raise StartupError(
            f"There is no `{name}` in {folders}. Set COMPASS_SERVER_PATH to the folders that hold "
            "initdb, postgres and redis-server, or unset it to have them installed."
        )
    return os.path.abspath(program)


def _installed_prefix() -> Path:
    cache = platformdirs.user_cache_path("compass", ensure_exists=True)
    versions = "-".join(f"{name}{major}" for name, major in _MAJOR_VERSIONS.items())
    prefix = cache / f"{versions}-{platform.machine()}"
    # Packages have their prefix written into them, so they cannot be staged and then renamed.
    complete = prefix / ".complete"
    with (cache / "install.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            log.info("Installing PostgreSQL and Redis from conda-forge into %s", prefix)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(prefix, cache / "downloads"))
            except Exception as error:  # rattler's errors share no base class.
                raise StartupError(
                    f"Cannot install PostgreSQL and Redis from conda-forge: {error}. "
                    "Check the network, or set COMPASS_SERVER_PATH to installed copies."
                ) from error
            complete.touch()
    return prefix


async def _install(prefix: Path, downloads: Path) -> None:
    import rattler  # Slow to import, and needed once.

    records = await rattler.solve(
        ["conda-forge"],
        [f"{name} {major}.*" for name, major in _MAJOR_VERSIONS.items()],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
