"""What `compass doctor` has found so far."""

from dataclasses import asdict, dataclass
from typing import Literal

from compass_cli.common.output import say, say_json

Status = Literal["ok", "warning", "failed", "skipped"]

_CHECKS = (
    "settings",
    "server",
    "key",
    "workspace",
    "grant",
    "post",
    "routing",
    "hand-over",
    "progress",
)


class Broken(Exception):
    """The check under way has failed."""

    def __init__(self, detail: str, cure: str) -> None:
        self.detail, self.cure = detail, cure


@dataclass(frozen=True)
class Setting:
    value: str
    source: str


@dataclass(frozen=True)
class _Finding:
    name: str
    status: Status
    detail: str
    cure: str


class Findings:
    """One for each check, in order. As text, each is printed when it is made."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._settings: dict[str, Setting] = {}
        self._made: list[_Finding] = []

    @property
    def broken(self) -> str | None:
        return next((each.name for each in self._made if each.status == "failed"), None)

    def add_settings(self, settings: dict[str, Setting]) -> None:
        self._settings = settings
        self.add("settings", "ok", "They are well formed.")
        for name, setting in settings.items():
            self._say("", "", f"{name}: {setting.value} ({setting.source})")

    def add(self, name: str, status: Status, detail: str, cure: str = "") -> None:
        self._made.append(_Finding(name, status, detail, cure))
        self._say(status, name, detail)
        if cure:
            self._say("", "", cure)

    def fail(self, detail: str, cure: str = "") -> None:
        self.add(_CHECKS[len(self._made)], "failed", detail, cure)

    def skip_the_rest(self) -> None:
        reason = f"It needs the {self._made[-1].name} check to pass."
        for name in _CHECKS[len(self._made) :]:
            self.add(name, "skipped", reason)

    def finish(self) -> None:
        if self._as_json:
            say_json(
                {
                    "ok": self.broken is None,
                    "broken": self.broken,
                    "settings": {name: asdict(each) for name, each in self._settings.items()},
                    "checks": [asdict(each) for each in self._made],
                }
            )

    def _say(self, status: str, name: str, text: str) -> None:
        if not self._as_json:
            say(f"{status:9}{name:11}{text}")
