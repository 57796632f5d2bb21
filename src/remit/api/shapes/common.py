"""The base of the shapes that are written as models."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from remit.api.paging import PageDocument as Page

__all__ = ["Instant", "Page", "Shape"]

Instant = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class Shape(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)
