"""Generates client/compass/v1 from the protos, and a list of their comments for OpenAPI.

With --check, fails if that would change anything.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet

ROOT = Path(__file__).resolve().parent.parent
CLIENT = ROOT / "client"
COMMENTS = ROOT / "services/web/compass_web/rpcs/comments.json"
OPTION = 52100  # Of `rules`, which may have a comment too.
OUTPUTS = ("python", "grpc_python", "mypy", "mypy_grpc")


def generate(into: Path) -> None:
    protos = ROOT / "shared" / "proto"
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{protos}"]
    command += [f"--{output}_out={into}" for output in OUTPUTS]
    command += ["--include_source_info", f"--descriptor_set_out={into / 'protos'}"]
    command += sorted(str(proto) for proto in protos.rglob("*.proto"))
    # protoc looks for its plugins on PATH, and the virtual environment may not be active.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    result = subprocess.run(command, env={**os.environ, "PATH": path}, capture_output=True)
    if result.returncode != 0:
        sys.exit(result.stderr.decode())


def generated_files(root: Path) -> dict[Path, bytes]:
    files = (file for file in root.glob("compass/**/*_pb2*") if file.suffix in (".py", ".pyi"))
    return {CLIENT / file.relative_to(root): file.read_bytes() for file in files}


def comments(protos: Path) -> Iterator[tuple[str, str]]:
    for file in FileDescriptorSet.FromString(protos.read_bytes()).file:
        for location in file.source_code_info.location:
            # A declaration's path has pairs of a field's number and an index.
            steps = location.path
            if location.leading_comments and len(steps) % 2 == 0 and OPTION not in steps:
                names = [file.package]
                part: Any = file
                for number, index in zip(steps[::2], steps[1::2], strict=True):
                    part = getattr(part, part.DESCRIPTOR.fields_by_number[number].name)[index]
                    names.append(part.name)
                yield ".".join(names), " ".join(location.leading_comments.split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check

    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        fresh = generated_files(Path(folder))
        by_name = dict(comments(Path(folder, "protos")))
    fresh[COMMENTS] = json.dumps(by_name, indent=0).encode() + b"\n"
    current = generated_files(CLIENT) | {COMMENTS: COMMENTS.read_bytes()}
    stale = sorted(name for name in {*fresh, *current} if fresh.get(name) != current.get(name))
    if check and stale:
        sys.exit(f"Out of date: {', '.join(map(str, stale))}. Run `make generate`.")
    for name in stale:
        if name in fresh:
            name.write_bytes(fresh[name])
        else:
            name.unlink()


if __name__ == "__main__":
    main()
