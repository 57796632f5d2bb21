"""The names by which the routes of grants know two documents."""

from remit.control.documents.tasks import ReviewDocument as Review
from remit.control.documents.tasks import TaskDocument as Task

__all__ = ["Review", "Task"]
