"""What a change answers to a token without `schedule.read`."""

from typing import Any

from pydantic import RootModel

from remit.api.shapes.common import Shape
from remit.api.shapes.records import Secret
from remit.api.shapes.runs import Delivery, Run, Undoing
from remit.api.shapes.tasks import Task
from remit.model.delivery import DeliveryStatus
from remit.model.outcome import Status
from remit.model.task import State


class BriefTask(Shape):
    id: str
    name: str
    state: State
    revision: int


class BriefRun(Shape):
    id: str
    task: str
    task_id: str
    status: Status
    reason: str | None


class BriefUndoing(Shape):
    run: str
    partial: bool


class BriefDelivery(Shape):
    id: str
    status: DeliveryStatus


class BriefSecret(Shape):
    name: str


class ChangedTask(RootModel[Task | BriefTask]):
    """Brief for a token without `schedule.read`."""


class ChangedRun(RootModel[Run | BriefRun]):
    """Brief for a token without `schedule.read`."""


class DoneUndoing(RootModel[Undoing | BriefUndoing]):
    """Brief for a token without `schedule.read`."""


class ChangedDelivery(RootModel[Delivery | BriefDelivery]):
    """Brief for a token without `schedule.read`."""


class ChangedSecret(RootModel[Secret | BriefSecret]):
    """Brief for a token without `schedule.read`."""


AFTER_A_CHANGE: dict[Any, tuple[str, Any]] = {
    Task: ("task", ChangedTask),
    Run: ("run", ChangedRun),
    Undoing: ("undoing", DoneUndoing),
    Delivery: ("delivery", ChangedDelivery),
    Secret: ("secret", ChangedSecret),
}
"""For each shape that takes `schedule.read`: its kind of document, and the shape that a change answers with."""
