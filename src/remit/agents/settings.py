"""The `[agents.NAME]` section of `config.toml`, which says how to start a coding agent. Presets have this form."""

import json
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from remit.model.agents import PLACEHOLDER, PLACEHOLDERS, AgentProgram
from remit.model.text.spelling import did_you_mean
from remit.model.text.storable import is_storable
from remit.validation import AnyCase, Section, check_program

ModelApi = Annotated[Literal["anthropic", "openai-responses", "openai-chat", "google"], AnyCase]
EquipmentKind = Literal["skills", "subagents", "commands", "instructions"]


def _check_relative_path(written: str) -> str:
    path = PurePosixPath(written)
    if path.is_absolute() or not path.parts or ".." in path.parts or path.parts[0] == "~" or not is_storable(written):
        raise ValueError(f"write it from the agent's home or the workspace, as .tool/skills, not {written[:80]}.")
    return str(path)


RelativePath = Annotated[str, AfterValidator(_check_relative_path)]


class EquipmentSection(Section):
    """Where an agent keeps one kind of equipment, as `EquipmentPlaces` has it."""

    in_home: RelativePath | None = None
    in_workspace: list[RelativePath] = Field(default_factory=list)


class WebSearchSection(Section):
    """What `{{web_search}}` stands for in an agent's settings, when the tool is granted and when it is not."""

    on: str
    off: str


class AgentSettings(Section):
    """One coding agent's settings as they are written, from which `program` makes an `AgentProgram`."""

    command: list[str]
    apis: list[ModelApi]
    install: str | None = None
    helper_models: list[str] = Field(default_factory=list)
    needs: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    files: dict[str, str] = Field(default_factory=dict)
    session: dict[str, JsonValue] = Field(default_factory=dict)
    patience: float = Field(AgentProgram.patience, ge=0)
    listens: bool = False
    web_search: WebSearchSection | None = None
    equipment: dict[EquipmentKind, EquipmentSection] = Field(default_factory=dict)
    takes_mentions: bool = False
    isolated_env: dict[str, str] = Field(default_factory=dict)

    def program(self, name: str) -> AgentProgram:
        return AgentProgram.from_json(self.model_dump() | {"name": name, "session": json.dumps(self.session)})

    @model_validator(mode="after")
    def _check_startable(self) -> Self:
        check_program(self.command, self.env | self.isolated_env)
        if not self.apis:
            raise ValueError("`apis` must name at least one API that it speaks.")
        texts = [*self.command, *self.env, *self.env.values(), *self.files, *self.files.values()]
        texts += self.isolated_env.values()
        if not all(map(is_storable, texts)):
            raise ValueError("none of the `files` can hold a NUL.")
        for path in map(PurePosixPath, self.files):
            if path.is_absolute() or not path.parts or ".." in path.parts or path.parts[0] == "~":
                raise ValueError(f"write each of the `files` from its home, as .tool/settings.json, not {path}.")
            if any(PurePosixPath(other) in path.parents for other in self.files):
                raise ValueError(f"{path} would lie inside another of the `files`.")
        for name in PLACEHOLDER.findall("\n".join([*texts, json.dumps(self.session)])):
            if name not in PLACEHOLDERS:
                hint = did_you_mean(name, PLACEHOLDERS, f"They are {', '.join(PLACEHOLDERS)}.")
                raise ValueError(f"{{{{{name[:80]}}}}} is not a placeholder. {hint}")
            if name == "web_search" and not self.web_search:
                raise ValueError('{{web_search}} needs its values, as in web_search = {on = "true", off = "false"}.')
        if any("key" in PLACEHOLDER.findall(word) for word in self.command):
            raise ValueError("others can read a `command`, so give it {{key}} by `env` or `files`.")
        return self
