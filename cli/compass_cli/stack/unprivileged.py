"""Lets root run PostgreSQL, which refuses to run as root."""

import os
import pwd
import shutil

from compass_core.errors import StartupError


def command_prefix() -> list[str]:
    """What to put before a command so that it does not run as root.

    Root's data folder and cache usually lie under a home that nobody else may enter, and that is
    not ours to open up. So the command keeps one capability, to pass file permissions. The
    narrower dac_read_search would do, but Docker withholds it, and user namespaces too.
    """
    if os.geteuid() != 0:
        return []
    setpriv = shutil.which("setpriv")
    if setpriv is None:
        raise StartupError(
            "PostgreSQL cannot run as root, and `setpriv` is not here to run it as another user. "
            "Install util-linux, or run this as an ordinary user."
        )
    nobody = pwd.getpwnam("nobody")
    return [
        setpriv,
        f"--reuid={nobody.pw_uid}",
        f"--regid={nobody.pw_gid}",
        "--clear-groups",
        "--inh-caps=+dac_override",
        "--ambient-caps=+dac_override",
        # Without this, access(2) would ignore the capability.
        "--securebits=+no_setuid_fixup",
        "--no-new-privs",
        "--",
    ]
