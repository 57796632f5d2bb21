"""The table of all commands, from which `remit --help` lists them without importing any."""

from typing import NamedTuple


class CommandEntry(NamedTuple):
    """A command's heading and summary in the help, and where its code is."""

    heading: str
    target: str
    """`module:function`, under `remit.cli.commands`. For a group of commands, a `typer.Typer` is the function."""
    summary: str


_DEFINE, _APPROVE, _RUN, _LOOK = "Define tasks", "Review and control", "Run", "Look"
_ANSWER, _SEND, _SHARE = "Answer a waiting run or a proposal", "Delivery", "Programs, people and models"
_UPKEEP = "Upkeep"

COMMANDS = {
    "init": CommandEntry(_DEFINE, "init:init", "Write a commented manifest from a recipe."),
    "up": CommandEntry(_DEFINE, "serve:up", "Apply a manifest, review it, enable its tasks and serve."),
    "apply": CommandEntry(_DEFINE, "define:apply", "Store a manifest's new and changed tasks, as drafts."),
    "check": CommandEntry(_DEFINE, "check:check", "List every fault of some manifests, and change nothing."),
    "schema": CommandEntry(_DEFINE, "reference:schema", "Print the JSON Schema of a manifest, for editors."),
    "add": CommandEntry(_DEFINE, "add:add", "Make a draft task from options, with no manifest."),
    "edit": CommandEntry(_DEFINE, "define:edit", "Change a task in your editor."),
    "duplicate": CommandEntry(_DEFINE, "define:duplicate", "Make a draft that is a copy of a task."),
    "rename": CommandEntry(_DEFINE, "define:rename", "Give a task another name. It keeps its history and grant."),
    "export": CommandEntry(_DEFINE, "define:export", "Print tasks as a manifest."),
    "import": CommandEntry(_DEFINE, "importing:import_jobs", "Make drafts of another scheduler's jobs."),
    "preview": CommandEntry(_DEFINE, "reference:preview", "Explain a schedule, and list its next times."),
    "review": CommandEntry(_APPROVE, "grants:review", "Show exactly what a task will run and what it may touch."),
    "approve": CommandEntry(_APPROVE, "grants:approve", "Review tasks and grant them their permissions."),
    "learn": CommandEntry(
        _APPROVE, "run:learn", "Watch a shell task's run, and propose the permissions that it needs."
    ),
    "revoke": CommandEntry(_APPROVE, "lifecycle:revoke", "Withdraw a task's approval and cancel its runs."),
    "enable": CommandEntry(_APPROVE, "lifecycle:enable", "Let approved tasks start by themselves."),
    "pause": CommandEntry(_APPROVE, "lifecycle:pause", "Stop tasks' schedules for now."),
    "resume": CommandEntry(_APPROVE, "lifecycle:resume", "Put paused or stopped tasks back as they were."),
    "delete": CommandEntry(_APPROVE, "lifecycle:delete", "Delete tasks for good. Their history is kept for 30 days."),
    "secret": CommandEntry(_APPROVE, "secrets:group", "Set, list and delete the secrets that tasks use."),
    "server": CommandEntry(_APPROVE, "servers:group", "List the MCP servers, and log in to those that use OAuth."),
    "allow": CommandEntry(_ANSWER, "decide:allow", "Let a waiting run start, or accept a proposal."),
    "reject": CommandEntry(_ANSWER, "decide:reject", "Turn down a waiting run, or a proposal."),
    "answer": CommandEntry(_ANSWER, "decide:answer", "Answer an agent's question."),
    "serve": CommandEntry(_RUN, "serve:serve", "Run tasks on schedule, and serve the pages and API, until stopped."),
    "worker": CommandEntry(_RUN, "serve:worker", "Take runs from a store that machines share, until stopped."),
    "open": CommandEntry(_RUN, "open:open_pages", "Print a link that signs a browser in to the pages."),
    "tick": CommandEntry(_RUN, "serve:tick", "Run what is due now, wait for it, and exit."),
    "run": CommandEntry(_RUN, "run:run", "Run an approved task now, and stream its output."),
    "try": CommandEntry(_RUN, "run:try_task", "Run a changed or new task once, without applying it."),
    "reply": CommandEntry(_RUN, "run:reply", "Continue an agent's finished run with your words."),
    "cancel": CommandEntry(_RUN, "runs:cancel", "Cancel a run, and end all of its processes."),
    "halt": CommandEntry(_RUN, "halt:halt", "Cancel every run, and start none until the halt is lifted."),
    "undo": CommandEntry(_RUN, "undo:undo", "Put back the files that an agent's run changed."),
    "list": CommandEntry(_LOOK, "tasks:list_tasks", "List tasks, with their next and last runs."),
    "show": CommandEntry(_LOOK, "tasks:show", "Show one task."),
    "why": CommandEntry(_LOOK, "explain:why", "Say why a task last ran or did not, and what happens next."),
    "tree": CommandEntry(_LOOK, "explain:tree", "Show chains of tasks, or of runs, as trees."),
    "runs": CommandEntry(_LOOK, "runs:runs", "List runs, newest first."),
    "receipt": CommandEntry(_LOOK, "runs:receipt", "Show the record of what a run did."),
    "logs": CommandEntry(_LOOK, "runs:logs", "Print a run's output, or an agent's conversation."),
    "artifact": CommandEntry(_LOOK, "artifact:artifact", "Print or save a file that a run kept."),
    "notes": CommandEntry(_LOOK, "artifact:notes", "List, print or clear the files that a task keeps between runs."),
    "inbox": CommandEntry(_LOOK, "inbox:inbox", "Show results, failures and whatever needs you."),
    "dismiss": CommandEntry(_LOOK, "inbox:dismiss", "Clear notices from the inbox."),
    "audit": CommandEntry(_LOOK, "tasks:audit", "Show who changed what."),
    "workers": CommandEntry(_LOOK, "workers:workers", "List the workers, with their labels and load."),
    "channel": CommandEntry(_SEND, "channels:group", "Add, list and test the channels that messages go to."),
    "deliveries": CommandEntry(_SEND, "deliveries:deliveries", "List messages, and whether they arrived."),
    "resend": CommandEntry(_SEND, "deliveries:resend", "Send messages again that Remit had given up on."),
    "token": CommandEntry(_SHARE, "tokens:group", "Create, list and revoke the tokens that programs use."),
    "user": CommandEntry(_SHARE, "people:group", "Add and disable people, and set what each may grant."),
    "webhook": CommandEntry(_SHARE, "webhook:webhook", "Show where a task takes events, and make its secret."),
    "mcp": CommandEntry(_SHARE, "mcp:mcp", "Let a model manage tasks, as an MCP server on standard input."),
    "chat": CommandEntry(_SHARE, "chat:chat", "Manage tasks in a conversation."),
    "doctor": CommandEntry(
        _UPKEEP, "upkeep.doctor:doctor", "Check this installation, and say how to mend what is wrong."
    ),
    "service": CommandEntry(_UPKEEP, "upkeep.service:group", "Have the system keep Remit running."),
    "backup": CommandEntry(_UPKEEP, "upkeep.backup:backup", "Save the store and the runs' files, while Remit runs."),
    "restore": CommandEntry(_UPKEEP, "upkeep.backup:restore", "Put a backup in place."),
    "recovery-key": CommandEntry(
        _UPKEEP, "upkeep.backup:recovery_key", "Show the key that opens the secrets in backups."
    ),
    "move": CommandEntry(_UPKEEP, "upkeep.moving:move", "Move this home's store from SQLite to PostgreSQL."),
    "migrate": CommandEntry(_UPKEEP, "upkeep.moving:migrate", "Upgrade a PostgreSQL store to this Remit's format."),
    "resettle": CommandEntry(
        _UPKEEP, "upkeep.moving:resettle", "Prepare a restored PostgreSQL database, so that nothing runs twice."
    ),
}
