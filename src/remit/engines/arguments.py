"""The base class by which a tool is declared to a model, and the model's calls are validated."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from remit.model.text.storable import is_storable


class InvalidArguments(Exception):
    """A call's arguments are not the tool's. The text is for the model."""


class ToolArguments(BaseModel):
    """A tool's arguments. A subclass's docstring and fields are what the model reads about the tool."""

    # An unknown argument is an error: ignoring `append` or `dry_run` would do what the model did not mean.
    model_config = ConfigDict(extra="forbid", frozen=True)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_unstorable(cls, value: object) -> object:
        if isinstance(value, str) and not is_storable(value):
            raise ValueError("it holds a NUL or a lone surrogate")
        return value

    @classmethod
    def parse(cls, name: str, given: Mapping[str, Any]) -> Self:
        """Validate the arguments of a call to the tool of this name. Raises InvalidArguments."""
        try:
            # Many models send null for an argument that they mean to leave out.
            return cls.model_validate({key: value for key, value in given.items() if value is not None})
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc'])) or name}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}"
                for fault in error.errors()[:5]
            )
            raise InvalidArguments(f"The arguments do not fit. {'; '.join(faults)}.") from error

    @classmethod
    def describe(cls) -> tuple[str, dict[str, Any]]:
        """Return the tool's description, and the JSON schema of its arguments."""
        schema = cls.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            part.pop("title")
            part.pop("maximum", None)  # guards against nonsense, and not worth the tokens
        return schema.pop("description"), schema
