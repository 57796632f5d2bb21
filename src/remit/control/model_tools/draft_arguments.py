"""The arguments of `schedule_create`, which are the manifest keys that a model may give a draft.

No argument leads to a secret, a variable, a file that Remit would read, an MCP server's tool or `unconfined`. As in
`arguments.py`, a docstring on a class would become part of its schema.
"""

import json
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, create_model

from remit.control.model_tools.arguments import SCHEDULE_HELP, Arguments, WholeNumber, Zone
from remit.manifest.values import short_for
from remit.model.access.permission_kind import ValueType
from remit.model.access.permissions import AGENT_TOOLS, PERMISSION_KINDS, WEB_SEARCH

_Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
_Scalar = Annotated[str, BeforeValidator(lambda value: json.dumps(value) if isinstance(value, int | float) else value)]
_Models = Annotated[
    str, BeforeValidator(lambda value: ", ".join(map(str, value)) if isinstance(value, list) else value)
]


class DraftParent(Arguments):
    task: str | None = Field(None, description="The name of the task to follow.")
    on: Literal["success", "failure", "complete"] | None = Field(None, description="success if left out.")
    contains: str | None = Field(None, description="Only if its output has this text.")
    matches: str | None = Field(None, description="Only if this RE2 pattern is found in its output.")
    delay: str | None = Field(None, description="How long to wait, such as 5m.")


class DraftRepository(Arguments):
    source: str | None = Field(None, description="github:owner/name, a git URL or a folder.")
    branch: str | None = Field(None, description="The branch to start from, if not the default one.")


class DraftSetup(Arguments):
    shell: str | None = Field(None, description="A script for /bin/sh -ec, such as npm ci.")
    network: _Names | None = Field(
        None, description="Hosts that it needs to reach, which the work itself does not get."
    )


class DraftGitHub(Arguments):
    read: bool | None = Field(None, description="With `prompt`: read its issues, pull requests and checks.")
    comment: WholeNumber | None = Field(None, description="Comments in a run.")
    labels: _Names | None = Field(None, description="Labels that it may add.")
    review: Literal["comment"] | None = None
    issue: WholeNumber | None = Field(None, description="New issues in a run.")
    close: WholeNumber | None = Field(None, description="Issues closed in a run.")
    confirm: bool | None = Field(None, description="The owner sees each first.")


class DraftNotify(Arguments):
    to: _Names | None = Field(None, description="Names from the `channels` of schedule_list.")
    when: Literal["failure", "report", "always", "never"] | None = Field(
        None, description="If left out, failure for a command, and report (any result worth telling) for an agent."
    )


class DraftBudget(Arguments):
    run: float | None = Field(None, description="Dollars for one run. 1 if left out.")
    day: float | None = Field(None, description="Dollars for a day. 10 if left out.")


class DraftNextRun(Arguments):
    min: str | None = Field(None, description="Such as 5m.")
    max: str | None = Field(None, description="Such as 1d.")


class DraftParameter(Arguments):
    default: _Scalar | None = None
    description: str | None = None
    choices: list[_Scalar] | None = None
    type: Literal["string", "integer", "number", "boolean"] | None = None


class _TaskBasics(Arguments):
    name: str = Field(description="Short, of letters, digits and hyphens, such as morning-briefing.")
    prompt: str | None = Field(None, description="What an agent is to do, with nobody to ask. Give this or `shell`.")
    shell: str | None = Field(None, description="A script for /bin/sh -ec. Give this or `prompt`.")
    schedule: str | None = Field(None, description=f"{SCHEDULE_HELP} Left out: it has none.")
    timezone: Zone = None
    after: Annotated[DraftParent | None, short_for("task")] = Field(
        None, description="Run it when another task ends, with that task's output as input."
    )
    description: str | None = Field(None, description="What it is for, in one line.")
    agent: str | None = Field(
        None, description="With `prompt`: claude-code, codex, gemini or opencode. Leave it out for the built-in agent."
    )
    model: _Models | None = Field(
        None, description="With `prompt`: provider:name, then any fallbacks after commas. Leave it out for the default."
    )
    workspace: str | None = Field(None, description="The folder that it works in, and may read.")
    repository: Annotated[DraftRepository | None, short_for("source")] = Field(
        None, description="In place of `workspace`: each run gets a fresh clone of this, which it may change."
    )


_REQUESTABLE_KINDS = tuple(kind for kind in PERMISSION_KINDS if kind.tool_description)
_PERMISSION_TYPES: dict[ValueType, Any] = {
    ValueType.SWITCH: bool,
    ValueType.PORTS: list[WholeNumber],
    ValueType.GITHUB: DraftGitHub,
}
_PERMISSION_FIELDS: dict[str, Any] = {
    kind.argument: (
        _PERMISSION_TYPES.get(kind.value_type, list[str]) | None,
        Field(None, description=kind.tool_description),
    )
    for kind in _REQUESTABLE_KINDS
}
_TaskWithPermissions: Any = create_model("_TaskWithPermissions", __base__=_TaskBasics, **_PERMISSION_FIELDS)


class CreateTask(_TaskWithPermissions):  # type: ignore[misc]
    web_search: bool | None = Field(None, description="With `prompt`: true if it needs to search the web.")
    setup: Annotated[DraftSetup | None, short_for("shell")] = Field(
        None, description="A command that installs what the work needs."
    )
    precheck: str | None = Field(
        None, description="A script that runs before the work. Exit 1 means there is nothing to do."
    )
    verify: str | None = Field(None, description="A script that runs last, such as the tests. It must exit 0.")
    notify: Annotated[DraftNotify | None, short_for("to")] = Field(
        None, description="Who is told. Results always reach the inbox."
    )
    timeout: str | None = Field(None, description="How long a run may take, such as 10m. 30m if left out.")
    retries: WholeNumber | None = Field(None, description="Further attempts after a failure.")
    budget: DraftBudget | None = Field(None, description="With `prompt`: what it may spend.")
    next_run: DraftNextRun | None = Field(None, description="Lets each run choose the next start, within these bounds.")
    parameters: dict[str, DraftParameter] | None = Field(
        None, description="Values that a run by hand may be given, by name. A script gets city as $REMIT_PARAM_CITY."
    )

    def to_manifest_keys(self) -> dict[str, Any]:
        keys = self.model_dump(exclude_none=True, exclude={"name"})
        keys["permissions"] = {kind.key: keys.pop(kind.argument, None) for kind in _REQUESTABLE_KINDS}
        if keys.pop("web_search", False):
            keys["permissions"]["tools"] = [*AGENT_TOOLS, WEB_SEARCH]
        parameters = keys.pop("parameters", None)  # in which an empty text is a value
        return _drop_empty(keys) | ({"parameters": parameters} if parameters else {})


def _drop_empty(keys: dict[str, Any]) -> dict[str, Any]:
    """Drop the empty texts, lists and maps, which many models send for what they mean to leave out."""
    inner = {key: _drop_empty(value) if isinstance(value, dict) else value for key, value in keys.items()}
    return {key: value for key, value in inner.items() if value}
