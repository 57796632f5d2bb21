"""Every command, its heading in the help, and where it lives. Listing them loads none of them."""

from typing import NamedTuple


class Listing(NamedTuple):
    heading: str
    target: str
    """`module:function`, under `remit.cli.commands`. For a group of commands, a `typer.Typer` is the function."""
    summary: str


_DEFINE, _APPROVE, _RUN, _LOOK = "Define tasks", "Review and control", "Run", "Look"
_ANSWER, _SEND, _SHARE = "Answer a waiting run or a proposal", "Delivery", "Programs, people and models"
_KEEP = "Upkeep"

COMMANDS = {
    "up": Listing(_DEFINE, "up:up", "Apply a manifest, review it, enable its tasks and serve."),
    "apply": Listing(_DEFINE, "define:apply", "Make drafts of manifests' new and changed tasks."),
    "check": Listing(_DEFINE, "check:check", "List every fault of some manifests, and change nothing."),
    "schema": Listing(_DEFINE, "schema:schema", "Print the JSON Schema of a manifest, for editors."),
    "add": Listing(_DEFINE, "add:add", "Make a draft without a manifest."),
    "edit": Listing(_DEFINE, "define:edit", "Change a task in your editor."),
    "duplicate": Listing(_DEFINE, "define:duplicate", "Make a draft that is a copy of a task."),
    "export": Listing(_DEFINE, "define:export", "Print tasks as a manifest."),
    "import": Listing(_DEFINE, "importing:import_jobs", "Make drafts of another scheduler's jobs."),
    "preview": Listing(_DEFINE, "preview:preview", "Say a schedule in English, with its next times."),
    "review": Listing(_APPROVE, "grants:review", "Show exactly what a task will run and what it may touch."),
    "approve": Listing(_APPROVE, "grants:approve", "Review tasks and grant them their permissions."),
    "revoke": Listing(_APPROVE, "lifecycle:revoke", "Withdraw a task's grant and cancel its live runs."),
    "enable": Listing(_APPROVE, "lifecycle:enable", "Start an approved task's schedule."),
    "pause": Listing(_APPROVE, "lifecycle:pause", "Stop a task's schedule for now."),
    "resume": Listing(_APPROVE, "lifecycle:resume", "Put a paused or stopped task back as it was."),
    "delete": Listing(_APPROVE, "lifecycle:delete", "Delete a task for good. Its history is kept for 30 days."),
    "secret": Listing(_APPROVE, "secrets:group", "Set, list and delete the secrets that a grant can name."),
    "allow": Listing(_ANSWER, "decide:allow", "Let a waiting run start, or accept a model's proposal."),
    "reject": Listing(_ANSWER, "decide:reject", "Turn down a waiting run, or a model's proposal."),
    "answer": Listing(_ANSWER, "decide:answer", "Answer an agent's question."),
    "serve": Listing(_RUN, "serve:serve", "Run tasks on schedule, and serve the pages and API, until stopped."),
    "worker": Listing(_RUN, "serve:worker", "Take runs from a store that machines share, until stopped."),
    "open": Listing(_RUN, "open:open_pages", "Print a link that signs a browser in to the pages."),
    "tick": Listing(_RUN, "serve:tick", "Run what is due now, wait for it, and exit."),
    "run": Listing(_RUN, "run:run", "Run an approved task now, and stream its output."),
    "cancel": Listing(_RUN, "runs:cancel", "Cancel a live run."),
    "halt": Listing(_RUN, "halt:halt", "Cancel every run, and start none until the halt is lifted."),
    "undo": Listing(_RUN, "undo:undo", "Put back the files that an agent's run changed."),
    "list": Listing(_LOOK, "tasks:list_tasks", "List tasks, with their next and last runs."),
    "show": Listing(_LOOK, "tasks:show", "Show one task."),
    "why": Listing(_LOOK, "explain:why", "Say why a task last ran or did not, and what happens next."),
    "tree": Listing(_LOOK, "explain:tree", "Show chains of tasks, or of runs, as trees."),
    "runs": Listing(_LOOK, "runs:runs", "List runs, newest first."),
    "receipt": Listing(_LOOK, "runs:receipt", "Show a run's receipt."),
    "logs": Listing(_LOOK, "runs:logs", "Print a run's transcript."),
    "artifact": Listing(_LOOK, "artifact:artifact", "Print or save a file that a run kept."),
    "inbox": Listing(_LOOK, "inbox:inbox", "Show results, failures and whatever needs you."),
    "dismiss": Listing(_LOOK, "inbox:dismiss", "Clear notices from the inbox."),
    "audit": Listing(_LOOK, "tasks:audit", "Show who changed what."),
    "workers": Listing(_LOOK, "workers:workers", "List the workers, with their labels and load."),
    "channel": Listing(_SEND, "channels:group", "List and test the channels that messages go to."),
    "deliveries": Listing(_SEND, "deliveries:deliveries", "List messages, and whether they arrived."),
    "resend": Listing(_SEND, "deliveries:resend", "Send dead letters again."),
    "token": Listing(_SHARE, "tokens:group", "Create, list and revoke the tokens that programs use."),
    "user": Listing(_SHARE, "people:group", "Add and disable people, and set what each may grant."),
    "webhook": Listing(_SHARE, "webhook:webhook", "Show where a task takes events, and make its secret."),
    "mcp": Listing(_SHARE, "mcp:mcp", "Let a model manage tasks, as an MCP server on standard input."),
    "chat": Listing(_SHARE, "chat:chat", "Manage tasks in a conversation."),
    "doctor": Listing(_KEEP, "doctor:doctor", "Check this installation, and say how to mend what is wrong."),
    "service": Listing(_KEEP, "service:group", "Have the system keep Remit running."),
    "backup": Listing(_KEEP, "backup:backup", "Save the store and the runs' files, while Remit runs."),
    "restore": Listing(_KEEP, "backup:restore", "Put a backup in place."),
    "recovery-key": Listing(_KEEP, "backup:recovery_key", "Show the key that opens the secrets in backups."),
    "move": Listing(_KEEP, "moving:move", "Move this home's store from SQLite to PostgreSQL."),
    "migrate": Listing(_KEEP, "moving:migrate", "Upgrade a PostgreSQL store to this Remit's format."),
    "resettle": Listing(_KEEP, "moving:resettle", "See that a restored PostgreSQL database replays nothing."),
}
