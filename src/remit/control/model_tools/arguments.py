"""The arguments of each tool, as pydantic models whose JSON schemas are shown to the model.

A docstring on a tool's class would become part of its schema. A task's keys are checked further by the code that reads
manifests. Those of a new task are in `draft_arguments.py`.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema

from remit.model.errors import BadInput
from remit.model.ids import is_id
from remit.model.text.storable import make_storable
from remit.validation import Section, first_fault, format_location

SCHEDULE_HELP = (
    "Five-field cron, or such as 'every 15m', 'daily at 9:00', 'weekdays at 8am', 'mon,thu at 18:30', "
    "'monthly on 1,last at 9:00', 'first monday of the month at 9:00', 'every 2 weeks on monday at 9:00', "
    "'every 15m between 9:00 and 17:00 on weekdays', 'yearly on march 1 at 9:00', 'once at 2031-03-01 09:00', "
    "'tomorrow at 8am', 'in 20 minutes'."
)
_OWNERS_KEYS = ("secrets", "credentials", "env", "skills", "prompt_file", "tools", "webhook", "unconfined")
"""Keys of a manifest that no tool takes, so that a model is told why and is not offered a key that is spelt alike."""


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
WholeNumber = Annotated[int, BeforeValidator(_reject_bool)]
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
            if fault.startswith("unknown key") and location[-1] in _OWNERS_KEYS:
                fault = "unknown key. Only the owner can give a task this, with `remit edit`. Leave it out and say so."
            sentence = fault if fault.endswith((".", "?")) else f"{fault}."
            raise BadInput(make_storable(f"{format_location(location) or 'arguments'}: {sentence}")) from error

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        """Return the JSON schema that a model is shown for these arguments."""
        schema = cls.model_json_schema(schema_generator=_PlainSchemaGenerator)
        definitions = schema.pop("$defs", {})
        for each in (schema, *definitions.values()):
            del each["title"]
        return dict(_inline_references(schema, definitions))


def _inline_references(schema: Any, definitions: Mapping[str, Any]) -> Any:
    """Put each definition in the place of its `$ref`, which some clients cannot follow."""
    if not isinstance(schema, dict):
        return schema
    referred = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else {}
    return {key: _inline_references(value, definitions) for key, value in (referred | schema).items() if key != "$ref"}


class ListTasks(Arguments):
    state: Literal["draft", "ready", "enabled", "paused", "needs_attention", "completed"] | None = None
    cursor: Cursor = None
    limit: Limit = 50


class PreviewSchedule(Arguments):
    schedule: str = Field(max_length=4096, description=SCHEDULE_HELP)
    timezone: Zone = None
    count: int = Field(5, ge=1, le=20, description="How many times to give.")


class ListRuns(Arguments):
    schedule_id: Id | None = Field(None, description=f"{_ID_HELP} Left out: the runs of all tasks.")
    cursor: Cursor = None
    limit: Limit = 10


class GetTask(Arguments):
    schedule_id: str = Field(max_length=200, description="The task's id, or its name.")


class GetResult(Arguments):
    run_id: str | None = Field(None, max_length=200, description="A run's id, from schedule_runs.")
    schedule_id: str | None = Field(None, max_length=200, description="Or a task's id or name, for its latest result.")


class ChangeTask(Arguments):
    schedule_id: Id = Field(description=_ID_HELP)
    expected_revision: WholeNumber = Field(description="The task's revision, from schedule_list.")


class UpdateTask(ChangeTask):
    prompt: str | None = Field(None, description="The whole new prompt, for a task that has one.")
    description: str | None = Field(None, description="The new description.")
    schedule: str | None = Field(None, description=f"{SCHEDULE_HELP} Or 'none'.")
    timezone: Zone = None
