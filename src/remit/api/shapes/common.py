"""What other shapes are made of."""

from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

T = TypeVar("T")
Instant = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class Shape(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Page(Shape, Generic[T]):
    items: list[T]
    next_cursor: str | None
    """Null on the last page."""


class Fault(Shape):
    code: str
    """A fixed word, such as `stale-revision`."""
    message: str
    """What is wrong and what to do, for a person."""


class Error(Shape):
    error: Fault
