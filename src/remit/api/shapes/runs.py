"""A run, and what it leaves."""

from remit.api.shapes.common import Instant, Shape
from remit.api.shapes.definitions import Grant
from remit.model.delivery import DeliveryStatus
from remit.model.outcome import Status
from remit.model.run import Trigger
from remit.runfiles.transcript import Kind


class Attempt(Shape):
    number: int
    status: Status
    reason: str | None
    exit_code: int | None
    started_at: Instant
    ended_at: Instant | None


class Moment(Shape):
    at: Instant
    event: str
    actor: str | None


class Usage(Shape):
    input_tokens: int
    output_tokens: int
    cost: float | None
    """Dollars. Null when the model has no known price."""


class Refusal(Shape):
    kind: str
    """`read`, `write`, `delete`, `host`, `socket`, `listen`, `processes`, `signal` or `tool`."""
    target: str


class FileChange(Shape):
    path: str
    kind: str


class Undoable(Shape):
    partial: bool
    why: list[str]


class Work(Shape):
    """What a run did in its clone. With no changes, or with a secret in them, it has no branch."""

    base: str
    base_commit: str
    branch: str | None
    commit: str | None
    fetch: str | None
    """The command that brings the branch into a checkout, on the server."""


class Artifact(Shape):
    name: str
    bytes: int
    sha256: str


class Delivery(Shape):
    id: str
    to: str
    status: DeliveryStatus
    event: str
    task: str
    run: str | None
    title: str
    tries: int
    error: str | None
    created_at: Instant
    next_try_at: Instant | None
    delivered_at: Instant | None


class Run(Shape):
    """Once it has finished, this is its receipt."""

    id: str
    task: str
    task_id: str
    revision: int
    grant: Grant | None
    trigger: Trigger
    origin: str
    parent: str | None
    key: str | None
    due_at: Instant
    start_at: Instant | None
    started_at: Instant | None
    finished_at: Instant | None
    status: Status
    reason: str | None
    """One fixed word, for every final status but `succeeded`."""
    message: str | None
    repair: str | None
    """The command that would allow what was refused."""
    exit_code: int | None
    summary: str | None
    nothing_to_report: bool
    missed_count: int
    sandbox: str | None
    watched: bool | None
    """Whether its file calls were watched, which names each refusal. Null if it was unconfined, or that is unknown."""
    attempts: list[Attempt]
    timeline: list[Moment]
    usage: Usage
    refusals: list[Refusal]
    changes: list[FileChange]
    diff: str | None
    undo: Undoable | None
    work: Work | None
    pull_request: str | None
    """Its link, once it is open. Until then it is among the `deliveries`."""
    artifacts: list[Artifact]
    warnings: list[str]
    deliveries: list[Delivery]


class RunTree(Shape):
    id: str
    task: str
    status: Status
    reason: str | None
    children: "list[RunTree]"


class Entry(Shape):
    at: Instant
    kind: Kind
    text: str
    tool: str | None


class LeftAlone(Shape):
    path: str
    why: str


class Undoing(Shape):
    run: str
    restored: list[str]
    removed: list[str]
    left_alone: list[LeftAlone]
    partial: bool
    """Something that the run changed is not put back. `left_alone` and `why` say what."""
    why: list[str]
