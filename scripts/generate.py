"""Generates shared/compass/v1 from the protos. With --check, fails if that would change it."""

import argparse
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

SHARED = Path(__file__).resolve().parent.parent / "shared"
OUTPUTS = ("python", "grpc_python", "mypy", "mypy_grpc")


def generate(into: Path) -> None:
    protos = SHARED / "proto"
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{protos}"]
    command += [f"--{output}_out={into}" for output in OUTPUTS]
    command += sorted(str(proto) for proto in protos.rglob("*.proto"))
    # protoc looks for its plugins on PATH, and the virtual environment may not be active.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    result = subprocess.run(command, env={**os.environ, "PATH": path}, capture_output=True)
    if result.returncode != 0:
        sys.exit(result.stderr.decode())


def generated_files(root: Path) -> dict[Path, bytes]:
    files = (file for file in root.glob("compass/**/*_pb2*") if file.suffix in (".py", ".pyi"))
    return {file.relative_to(root): file.read_bytes() for file in files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check

    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        fresh = generated_files(Path(folder))
    current = generated_files(SHARED)
    stale = sorted(name for name in {*fresh, *current} if fresh.get(name) != current.get(name))
    if check and stale:
        sys.exit(f"Out of date: {', '.join(map(str, stale))}. Run `make generate`.")
    for name in stale:
        if name in fresh:
            (SHARED / name).write_bytes(fresh[name])
        else:
            (SHARED / name).unlink()


if __name__ == "__main__":
    main()
