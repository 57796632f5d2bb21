"""A task, and what can be asked about one."""

from remit.api.shapes.common import Instant, Shape
from remit.api.shapes.definitions import After, Definition, Grant, Permissions
from remit.api.shapes.runs import Run
from remit.model.proposal import Action, Standing
from remit.model.task import State


class Task(Shape):
    id: str
    name: str
    owner: str
    state: State
    state_reason: str | None
    paused_for: str | None
    """`requested` or `failures` while it is paused, or is a draft that approving leaves paused."""
    revision: int
    digest: str
    source: str | None
    """The manifest that it was last applied from."""
    definition: Definition
    grant: Grant | None
    next_run_at: Instant | None
    last_run: Run | None


class Review(Task):
    """A task, with all that approving it would grant."""

    permissions: Permissions
    ignored: list[str]
    path: str
    expires_at: Instant | None
    description: str | None
    """The schedule, in words."""
    times: list[Instant]
    policies: dict[str, str]
    allowed: dict[str, list[str]]
    added: list[str]
    """The rights that it grants beyond the request, such as `host example.com`."""
    withheld: list[str]
    """Those of the request that it does not grant."""
    never: list[str]
    warnings: list[str]
    grave_warnings: list[str]
    """Those of the `warnings` to show in red, since the task would have all of its owner's rights."""
    sandbox: str | None
    last_approved: int | None
    diff: str | None
    """From the last approved revision."""


class Why(Shape):
    task: str
    state: State
    last: list[str]
    now: list[str]
    next: list[str]


class TaskTree(Shape):
    name: str
    state: State
    after: After | None
    children: "list[TaskTree]"


class Preview(Shape):
    description: str
    timezone: str
    times: list[Instant]
    notes: list[str]
    """One for each clock change that touches the times."""


class Proposal(Shape):
    """A change that a model has asked for."""

    id: str
    task_id: str
    task: str
    revision: int
    action: Action
    status: Standing
    proposer: str
    created_at: Instant
    expires_at: Instant
    decided_by: str | None
    decided_at: Instant | None


class ExaminedProposal(Proposal):
    diff: str | None
    review: Review | None
    """What allowing an update would approve."""
    basis: str
    """To pass when allowing it."""


class DecidedProposal(Proposal):
    task_state: State
    task_revision: int
