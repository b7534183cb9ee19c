"""The check of `compass doctor` for work that has stopped where its own test post did not go."""

from compass.v1 import comms_pb2
from compass_cli.commands.doctor.findings import Broken, Findings
from compass_client import Client

# As in the alerts.
_STALL_SECONDS = 30
_SEE_THE_SWEEPER = "Start a sweeper (`compass sweeper`). If one runs, its log names the cause."


async def check_progress(client: Client, findings: Findings, me: comms_pb2.Account) -> None:
    if me.HasField("agent") or me.user.service:
        findings.add("progress", "skipped", "Only a person's key sees the workspace's other work.")
        return
    stalls = (await client.get_fleet_health(minutes=1)).stalls
    for seconds, what, cure in (
        (
            stalls.routing_seconds,
            "A post has waited for routing for",
            "An operator finds it with `compass ops top --by backlog` or `compass ops set-aside`.",
        ),
        (stalls.leases_seconds, "A turn has outlived its lease by", _SEE_THE_SWEEPER),
        (stalls.events_seconds, "An event has waited to be numbered for", _SEE_THE_SWEEPER),
        (
            stalls.hand_over_seconds,
            "A listening agent has not been handed its mail for",
            "Check that a sweeper runs and reaches Redis, then read the API nodes' logs.",
        ),
    ):
        if seconds > _STALL_SECONDS:
            raise Broken(f"{what} {seconds:,.0f} s.", cure)
    findings.add("progress", "ok", f"No other work has stood still for {_STALL_SECONDS} s.")
