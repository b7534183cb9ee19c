"""Plays a coding agent: runs the commands in a project's settings with the documented inputs."""

import json
import subprocess
import uuid

HOOK_FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json"}
TOOL_EVENTS = {"claude-code": "PostToolBatch", "codex": "PostToolUse"}


class StandIn:
    def __init__(self, name, project, env):
        self.name = name
        self.project = project
        self.env = env
        self.session_id = str(uuid.uuid4())
        self.waiters = []

    def hooks(self, event):
        settings = json.loads((self.project / HOOK_FILES[self.name]).read_text())
        return [hook for group in settings["hooks"][event] for hook in group["hooks"]]

    def fire(self, event, **fields):
        """What the model is told. Fails on whatever a real one would refuse or take amiss."""
        sent = {"hook_event_name": event, "session_id": self.session_id, **fields}
        output = self.errors = ""
        for hook in self.hooks(event):
            process = self.start(hook["command"], json.dumps(sent))
            if hook.get("asyncRewake"):
                self.waiters.append(process)
                continue
            printed, errors = process.communicate(timeout=hook["timeout"])
            assert process.returncode == 0, errors
            output += printed
            self.errors += errors
        if not output:
            return ""
        match event, json.loads(output):
            case "Stop", {"decision": "block", "reason": text, **others}:
                assert not others
            case _, {"hookSpecificOutput": specific, **others} if event != "Stop":
                assert (specific["hookEventName"], others) == (event, {})
                text = specific["additionalContext"]
            case _:
                raise AssertionError(output)
        assert len(text.encode()) <= 8_000
        return text

    def prompt(self):
        return self.fire("UserPromptSubmit", prompt="Carry on")

    def use_tool(self, **fields):
        return self.fire(TOOL_EVENTS[self.name], tool_name="Bash", tool_response="ok", **fields)

    def stop(self):
        return self.fire("Stop", stop_hook_active=True)

    def close(self):
        for waiter in self.waiters:
            waiter.kill()
            waiter.wait()
            waiter.stdout.close()
            waiter.stderr.close()

    def start(self, command, stdin):
        process = subprocess.Popen(
            f"exec {command}",
            shell=True,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        with process.stdin:
            process.stdin.write(stdin)
        process.stdin = None
        return process
