"""The arguments of each tool, as pydantic models whose JSON schemas are shown to the model.

A docstring on a tool's class would become part of its schema. A task's keys are checked further by the code that reads
manifests.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema

from remit.model.access.permission_kind import ValueType
from remit.model.access.permissions import PERMISSION_KINDS
from remit.model.errors import BadInput
from remit.model.ids import is_id
from remit.model.text.storable import make_storable
from remit.validation import Section, first_fault, format_location

_SCHEDULE_HELP = (
    "Five-field cron, or such as 'every 15m', 'daily at 9:00', 'weekdays at 8am', 'mon,thu at 18:30', "
    "'monthly on 1,last at 9:00', 'first monday of the month at 9:00', 'every 2 weeks on monday at 9:00', "
    "'every 15m between 9:00 and 17:00 on weekdays', 'yearly on march 1 at 9:00', 'once at 2031-03-01 09:00', "
    "'tomorrow at 8am', 'in 20 minutes'."
)


def _parse_id(value: object) -> str:
    if not (isinstance(value, str) and is_id(task_id := value.strip().lower())):
        raise ValueError("must be the id that schedule_list gives, and never a name.")
    return task_id


def _reject_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a whole number.")
    return value


_ID_HELP = "The task's id, from schedule_list. Never its name."
Id = Annotated[str, BeforeValidator(_parse_id)]
Cursor = Annotated[str | None, Field(max_length=1000, description="The `next_cursor` of the page before.")]
Limit = Annotated[int, Field(ge=1, le=100, description="How many at most.")]
Port = Annotated[int, BeforeValidator(_reject_bool)]
Zone = Annotated[str | None, Field(max_length=200, description="An IANA name, such as Europe/Berlin.")]


class _PlainSchemaGenerator(GenerateJsonSchema):
    """Generates JSON schemas with no titles and no unions, which cost tokens and confuse some models."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: CoreSchema | Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"]) if schema["default"] is None else super().default_schema(schema)


class Arguments(Section):
    """The base of every tool's arguments."""

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Validate a call's arguments, or raise BadInput for the first fault."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            location, fault = first_fault(error, cls)
            raise BadInput(
                make_storable(f"{format_location(location) or 'arguments'}: {fault.rstrip('.')}.")
            ) from error

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        """Return the JSON schema that a model is shown for these arguments."""
        return {
            key: value
            for key, value in cls.model_json_schema(schema_generator=_PlainSchemaGenerator).items()
            if key != "title"
        }


class ListTasks(Arguments):
    state: Literal["draft", "ready", "enabled", "paused", "needs_attention", "completed"] | None = None
    cursor: Cursor = None
    limit: Limit = 50


class PreviewSchedule(Arguments):
    schedule: str = Field(max_length=4096, description=_SCHEDULE_HELP)
    timezone: Zone = None
    count: int = Field(5, ge=1, le=20, description="How many times to give.")


class ListRuns(Arguments):
    schedule_id: Id | None = Field(None, description=f"{_ID_HELP} Left out: the runs of all tasks.")
    cursor: Cursor = None
    limit: Limit = 10


class _TaskBasics(Arguments):
    name: str = Field(description="Short, of letters, digits and hyphens, such as morning-briefing.")
    prompt: str | None = Field(None, description="What an agent is to do, with nobody to ask. Give this or `shell`.")
    shell: str | None = Field(None, description="A script for /bin/sh -ec. Give this or `prompt`.")
    schedule: str | None = Field(None, description=f"{_SCHEDULE_HELP} Left out: it is only run by hand.")
    timezone: Zone = None
    description: str | None = Field(None, description="What it is for, in one line.")
    model: str | None = Field(None, description="With `prompt`: provider:name. Leave it out for the default.")
    workspace: str | None = Field(None, description="The folder that it works in, and may read.")


REQUESTABLE_KINDS = tuple(kind for kind in PERMISSION_KINDS if kind.tool_description)
"""The kinds of permission that a model may request for a task that it creates."""
_PERMISSION_TYPES: dict[ValueType, Any] = {ValueType.SWITCH: bool, ValueType.PORTS: list[Port]}
_PERMISSION_FIELDS: dict[str, Any] = {
    kind.argument: (
        _PERMISSION_TYPES.get(kind.value_type, list[str]) | None,
        Field(None, description=kind.tool_description),
    )
    for kind in REQUESTABLE_KINDS
}
_TaskWithPermissions: Any = create_model("_TaskWithPermissions", __base__=_TaskBasics, **_PERMISSION_FIELDS)


class CreateTask(_TaskWithPermissions):  # type: ignore[misc]
    timeout: str | None = Field(None, description="How long a run may take, such as 10m. 30m if left out.")


class ChangeTask(Arguments):
    schedule_id: Id = Field(description=_ID_HELP)
    expected_revision: Annotated[int, BeforeValidator(_reject_bool)] = Field(
        description="The task's revision, from schedule_list."
    )


class UpdateTask(ChangeTask):
    prompt: str | None = Field(None, description="The whole new prompt, for a task that has one.")
    description: str | None = Field(None, description="The new description.")
    schedule: str | None = Field(None, description=f"{_SCHEDULE_HELP} Or 'none'.")
    timezone: Zone = None
