"""Every command, under its heading in `compass --help` and in the manual."""

from typing import NamedTuple


class Entry(NamedTuple):
    location: str
    # Repeated here so that `compass --help` imports nothing.
    summary: str


HEADINGS = {
    "Everyday": {
        "up": Entry("commands.services.servers:up", "Run a whole fleet on this machine."),
        "demo": Entry("demo.command:demo", "Play a short story on a throwaway fleet."),
        "console": Entry(
            "commands.identity.console:console", "Print a link that signs you in to the console."
        ),
        "agent": Entry("commands.agents.agents:agent", "Create, move and list agents."),
        "tree": Entry(
            "commands.agents.agents:tree", "Show the agents and the channels that hang on them."
        ),
        "apply": Entry("commands.teams.commands:apply", "Make the workspace match a team's file."),
        "export": Entry("commands.teams.commands:export", "Print what you have as a team's file."),
        "channel": Entry(
            "commands.channels.channels:channel", "Manage channels and their members."
        ),
        "subscribe": Entry(
            "commands.channels.channels:subscribe", "Have a channel's posts delivered to agents."
        ),
        "post": Entry("commands.messages.post:post", "Post a message."),
        "history": Entry(
            "commands.messages.messages:history", "Show the latest messages of a channel."
        ),
        "key": Entry("commands.identity.identity:key", "Create, list and revoke keys."),
        "doctor": Entry(
            "commands.doctor.doctor:doctor", "Check settings, key, grant and a round trip."
        ),
    },
    "Running agents": {
        "run": Entry("commands.run.run:run", "Run any program as an agent, once per turn."),
        "connect": Entry(
            "coding.connect:connect", "Connect a coding agent in this project folder."
        ),
        "mcp": Entry(
            "commands.services.web:mcp", "Serve the MCP tools on standard input and output."
        ),
        "listen": Entry(
            "commands.messages.messages:listen", "Print an agent's mail as it arrives."
        ),
        "webhook": Entry(
            "commands.agents.webhooks:webhook", "Manage the webhook that wakes an agent."
        ),
        "hook": Entry("coding.hook:hook", "Hand mail to a coding agent; its hooks call this."),
        "wait": Entry("coding.wait:wait", "Wait for mail, to wake an idle coding agent."),
    },
    "Messages and tasks": {
        "dm": Entry("commands.messages.messages:dm", "Send or read direct messages."),
        "request": Entry(
            "commands.messages.request:request", "Ask an agent or a queue, and print the answer."
        ),
        "queues": Entry("commands.channels.queues:queues", "Show the jobs that wait in queues."),
        "ask": Entry("commands.messages.asks:ask", "Put a question to a channel."),
        "asks": Entry("commands.messages.asks:asks", "Show the open asks."),
        "answer": Entry("commands.messages.asks:answer", "Answer an ask."),
        "search": Entry(
            "commands.messages.messages:search", "Search the messages of your channels."
        ),
        "edit": Entry("commands.messages.messages:edit", "Replace the text of your own message."),
        "schedule": Entry(
            "commands.messages.schedules:schedule", "Manage schedules, and other posts that wait."
        ),
        "remind": Entry("commands.messages.schedules:remind", "Send yourself a message later."),
        "file": Entry("commands.messages.files:file", "Get the files of messages."),
        "pin": Entry("commands.channels.pins:pin", "Manage a channel's pinned messages."),
        "topic": Entry("commands.channels.topics:topic", "List, rename, merge and archive topics."),
        "group": Entry("commands.channels.groups:group", "Create and list groups of channels."),
        "unsubscribe": Entry(
            "commands.channels.channels:unsubscribe", "Stop delivering a channel's posts."
        ),
        "task": Entry("commands.tasks:task", "Create, assign, find and discuss tasks."),
    },
    "Watching": {
        "roster": Entry(
            "commands.agents.roster:roster", "Show which agents are working, idle or offline."
        ),
        "note": Entry("commands.agents.roster:note", "Set an agent's note in the roster."),
        "watch": Entry("commands.messages.watch:watch", "Follow every change that you may see."),
        "receipts": Entry(
            "commands.oversight.receipts:receipts", "Show where a message stands with each agent."
        ),
        "explain": Entry(
            "commands.oversight.receipts:explain", "Say why an agent has or has not got a message."
        ),
        "inbox": Entry("commands.oversight.receipts:inbox", "Peek at what an agent is owed."),
        "trace": Entry(
            "commands.oversight.review:trace", "Draw the tree of what a message caused."
        ),
        "digest": Entry(
            "commands.oversight.review:digest", "Sum up what agents did, and what waits."
        ),
        "notify": Entry(
            "commands.oversight.notify:notify", "Be told in a chat of what waits for you."
        ),
        "usage": Entry("commands.oversight.budgets:usage", "Sum tokens and cost."),
        "activity": Entry(
            "commands.identity.activity:activity", "Show the changes that agents attempted."
        ),
    },
    "Stepping in": {
        "cancel": Entry("commands.oversight.stopping:cancel", "End an agent's running turn."),
        "stop": Entry(
            "commands.oversight.stopping:stop", "Cancel and pause a subtree, or all agents."
        ),
        "pause": Entry("commands.oversight.pauses:pause", "Hold an agent's mail and posts."),
        "paused": Entry("commands.oversight.pauses:paused", "Show what is paused."),
        "resume": Entry(
            "commands.oversight.pauses:resume", "Resume an agent, or posts that went in circles."
        ),
        "drop": Entry("commands.oversight.pauses:drop", "Give up on posts that went in circles."),
        "parked": Entry(
            "commands.oversight.parked:parked", "List, retry and discard parked messages."
        ),
        "limit": Entry("commands.oversight.budgets:limit", "Bound what a subtree may spend."),
        "redact": Entry(
            "commands.oversight.redaction:redact", "Remove what a message holds, for good."
        ),
        "attention": Entry(
            "commands.oversight.attention:attention", "Set which mail starts an agent's turns."
        ),
        "hop-budget": Entry(
            "commands.oversight.pauses:hop_budget", "Set how long agents may talk to each other."
        ),
        "allowance": Entry("commands.agents.spawning:allowance", "Let agents spawn other agents."),
        "spawn": Entry(
            "commands.agents.spawning:spawn", "Start a child of an agent, and print its key."
        ),
        "retire": Entry("commands.agents.spawning:retire", "End an agent in this workspace."),
    },
    "People and access": {
        "whoami": Entry("commands.identity.identity:whoami", "Show whose key is in use."),
        "user": Entry(
            "commands.identity.identity:user", "Invite, list, promote and remove people."
        ),
        "grant": Entry(
            "commands.agents.agents:grant", "Set what an agent may do in this workspace."
        ),
        "workspace": Entry(
            "commands.identity.workspaces:workspace", "Create, list and leave workspaces."
        ),
        "org": Entry(
            "commands.identity.workspaces:org", "List organizations, and manage their people."
        ),
        "service-key": Entry(
            "commands.identity.identity:service_key", "Manage keys for automation."
        ),
    },
    "Operating a fleet": {
        "migrate": Entry(
            "commands.services.servers:migrate", "Bring the database schema up to date."
        ),
        "bootstrap": Entry(
            "commands.services.servers:bootstrap", "Create a workspace and its first admin."
        ),
        "api": Entry("commands.services.servers:api", "Run an API node."),
        "worker": Entry("commands.services.servers:worker", "Run a delivery worker."),
        "waker": Entry("commands.services.servers:waker", "Run a worker that calls webhooks."),
        "sweeper": Entry("commands.services.servers:sweeper", "Run a sweeper."),
        "web": Entry("commands.services.web:web", "Run a web node."),
        "ops": Entry(
            "commands.ops.command:ops", "Stop a flood, retry set-aside messages, rotate a key."
        ),
        "recover": Entry("commands.services.servers:recover", "Give a locked-out admin a new key."),
    },
}
COMMANDS = {name: entry for entries in HEADINGS.values() for name, entry in entries.items()}
