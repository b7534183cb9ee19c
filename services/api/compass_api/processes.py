"""Runs an API node as several processes on one port, among which Linux deals out connections.

To the rest of the fleet each is a node. To its operator they are one, which starts and stops whole.
"""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from ctypes import c_int
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from prometheus_client import CollectorRegistry

from compass_api.observe.merged import MergedHealth, MergedMetrics, Part
from compass_core.errors import StartupError
from compass_core.observe.health import Health
from compass_core.observe.telemetry import listen_for_telemetry, serve_telemetry
from compass_core.settings import Address, Settings

log = logging.getLogger(__name__)

# Runs one process, which makes its health and metrics known through the second argument.
Serve = Callable[[Settings, Callable[[Health], None]], None]


def run_processes(settings: Settings, serve: Serve) -> None:
    if sys.platform != "linux":
        raise StartupError(
            "Only Linux shares a port's connections among processes. Run several nodes instead."
        )
    with socket.socket(socket.AF_UNIX) as claim:
        address = _claim(settings.api_address, claim)
        _supervise(settings.model_copy(update={"api_address": address}), serve)


def _claim(address: Address, claim: socket.socket) -> Address:
    """The processes let anybody share their port, so nobody else may be on it, or about to be."""
    try:
        family, *_, place = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)[0]
        with socket.create_server(place, family=family) as alone:
            address = address._replace(port=alone.getsockname()[1])
            # A name outside the file system, which is free again when this process ends.
            claim.bind(f"\0compass-api-{place[0]}-{address.port}")
    except OSError:
        raise StartupError(
            f"Cannot listen on {address}. Free that port or change COMPASS_API_ADDRESS."
        ) from None
    return address


def _supervise(settings: Settings, serve: Serve) -> None:
    # gRPC does not survive a fork.
    spawning = multiprocessing.get_context("spawn")
    parts = [
        Part(number, spawning.RawValue(c_int), settings.hung_after_seconds)
        for number in range(1, settings.api_processes + 1)
    ]
    signalled, signalling = spawning.Pipe(duplex=False)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: signalling.send(None))
    health, registry = MergedHealth(parts), CollectorRegistry()
    registry.register(MergedMetrics(parts))
    serve_telemetry(settings, health, registry)

    processes: list[BaseProcess] = []
    try:
        for part in parts:
            process = spawning.Process(target=_run_one, args=(serve, settings, part.port))
            process.start()
            processes.append(process)
            log.info("process %d has pid %s", len(processes), process.pid)
        wait([signalled, *(process.sentinel for process in processes)])
    finally:
        for each in processes:
            each.terminate()
        for each in processes:
            each.join()
    statuses = [each.exitcode for each in processes]
    # One that is still starting dies of the signal.
    if not (signalled.poll() and set(statuses) <= {0, -signal.SIGTERM}):
        raise StartupError(f"One process ended, so the node has. Their exit statuses: {statuses}.")


def _run_one(serve: Serve, settings: Settings, port: c_int) -> None:
    def publish(health: Health) -> None:
        port.value = listen_for_telemetry(Address("127.0.0.1", 0), health)

    # A terminal sends it to the parent too, which stops them all.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        serve(settings, publish)
    except StartupError as error:
        sys.exit(f"Error: {error}")


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
