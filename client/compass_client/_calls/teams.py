"""Teams, as `compass apply` and `export` have them."""

from compass.v1 import team_pb2 as pb
from compass_client._calls.base import Calls, WaitCut
from compass_client._errors import Unavailable

# The largest team takes a minute or two on a slow machine.
_APPLY_SECONDS = 600


class TeamCalls(Calls):
    async def apply_team(
        self,
        name: str,
        team: pb.Team,
        *,
        prune: bool = False,
        dry_run: bool = False,
        former_name: str = "",
    ) -> pb.ApplyTeamResponse:
        """Make the workspace match it, with all the changes or none."""
        request = pb.ApplyTeamRequest(
            name=name, team=team, prune=prune, dry_run=dry_run, former_name=former_name
        )
        try:
            return await self._call(self._connection.teams.ApplyTeam, request, wait=_APPLY_SECONDS)
        except WaitCut:
            raise Unavailable("The call was cut off, and did all or nothing. Repeat it.") from None

    async def export_team(self) -> pb.ExportTeamResponse:
        return await self._call(self._connection.teams.ExportTeam, pb.ExportTeamRequest())
