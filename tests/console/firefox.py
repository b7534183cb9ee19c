"""Drives a stock Firefox over WebDriver BiDi. Playwright needs commands that the ESR lacks."""

import json
import os
import time
from contextlib import contextmanager

from websockets.sync.client import connect

from compass_cli.stack.ports import HOST, free_port
from tests.deployment.drills import installed

ENTER, CONTROL = "\ue007", "\ue009"

_PATIENCE_SECONDS = 20
# The console is at an address, so with no names Firefox reaches nothing else.
_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "browser.region.update.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
}


@contextmanager
def firefox(site):
    profile, port = site.folder / "firefox", free_port()
    profile.mkdir()
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    program = [
        "env",
        f"HOME={profile}",
        f"PATH={os.defpath}",
        installed("firefox-esr", "firefox-esr"),
    ]
    site.serve(
        [*program, "--headless", "--profile", profile, "--remote-debugging-port", port], port
    )
    with connect(f"ws://{HOST}:{port}/session", proxy=None, max_size=None) as socket:
        yield Tab(socket)


class Tab:
    """Elements are named by a CSS selector and a part of their text, and waited for."""

    def __init__(self, socket):
        self.script_errors = []
        self._socket = socket
        self._last_id = 0
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._id = self._call("browsingContext.create", type="tab")["context"]
        size = {"width": 1360, "height": 860}
        self._call("browsingContext.setViewport", context=self._id, viewport=size)

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._id, url=url, wait="complete")

    def find(self, selector, text=""):
        """The first that is visible. A field's text is its value."""
        expression = f"""document.readyState === "complete" &&
            [...document.querySelectorAll({json.dumps(selector)})].find((each) =>
                each.checkVisibility()
                && (each.value || each.textContent).includes({json.dumps(text)}))"""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while "sharedId" not in (found := self._evaluate(expression)):
            page = self._evaluate("document.body.innerText").get("value")
            assert time.monotonic() < deadline, f"No {selector} has {text!r} in:\n{page}"
        return {"sharedId": found["sharedId"]}

    def text(self, selector):
        self.find(selector)
        return self._evaluate(f"document.querySelector({json.dumps(selector)}).innerText")["value"]

    def click(self, selector, text=""):
        origin = {"type": "element", "element": self.find(selector, text)}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [move, *press])

    def type(self, keys, holding=""):
        steps = [(kind, key) for key in keys for kind in ("keyDown", "keyUp")]
        if holding:
            steps = [("keyDown", holding), *steps, ("keyUp", holding)]
        self._perform("key", [{"type": kind, "value": key} for kind, key in steps])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._call("input.performActions", context=self._id, actions=[source])

    def _evaluate(self, expression):
        """Nothing, if the page was replaced meanwhile."""
        answer = self._exchange(
            "script.evaluate",
            expression=expression,
            target={"context": self._id},
            awaitPromise=False,
        )
        return answer.get("result", {}).get("result", {})

    def _call(self, method, **params):
        answer = self._exchange(method, **params)
        assert answer["type"] == "success", answer
        return answer["result"]

    def _exchange(self, method, **params):
        self._last_id += 1
        self._socket.send(json.dumps({"id": self._last_id, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(timeout=60))).get("id") != self._last_id:
            entry = message["params"]
            if (entry["type"], entry["level"]) == ("javascript", "error"):
                self.script_errors.append(entry["text"])
        return message
