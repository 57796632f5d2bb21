"""Gives a coding agent its owner's skills, and the skills, subagents and commands of the repository that it works in.

They go into the agent's private home, where it finds them as a user's own. So it need not be let read the repository's
settings, which lie beside them.
"""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

from remit.engines.port import AttemptContext
from remit.engines.private_files import clear_private_path, write_private_files, write_skill
from remit.engines.transcript_writer import MaskedTranscript
from remit.fd_path import path_of_descriptor
from remit.model.agents import AgentProgram
from remit.model.limits import EQUIPMENT_FILE_BYTES, EQUIPMENT_FILES, KIB
from remit.model.request import Request
from remit.model.skills.front_matter import change_keys, normalize_markdown
from remit.model.skills.skill import SKILL_FILE
from remit.sandbox.policy.paths import is_within, parents

_SETTINGS_KEYS = ("model", "permissionMode", "mcpServers", "mcp_servers", "hooks", "kind", "agent_card_url")
"""The keys by which a subagent or a command would choose its model, its mode or its servers."""
_KEPT_TOML_KEYS = ("name", "description", "developer_instructions", "model_reasoning_effort", "prompt")
"""A subagent in TOML is a whole layer of settings, of which these alone are kept."""
_COMMAND = re.compile(r"\s*/([\w:/.-]+)(?:\s+(.*))?", re.DOTALL)
_FOR_THE_MAIN_AGENT = "The rest of this file is for the main agent. A subagent must never call `finish`."
_HOW_TO_EXPAND = (
    "\n\nIn that command, !{…} stands for what the shell command in the braces prints, and @{…} for the contents of "
    "that file. Get them first."
)


@dataclass(frozen=True)
class _PromptCommand:
    """A command that a prompt may start with. The agent expands it itself, unless it has a `template`."""

    template: str | None = None


class Equipment:
    """One attempt's skills, subagents and commands. Constructing it puts them in place."""

    def __init__(
        self, program: AgentProgram, request: Request, context: AttemptContext, transcript: MaskedTranscript
    ) -> None:
        self._program, self._context, self._transcript = program, context, transcript
        self._workspace = os.path.realpath(request.definition.workspace)
        self._commands: dict[str, _PromptCommand] = {}
        self._instructions: list[str] = []
        self._folders = _list_repository_folders(self._workspace, os.path.realpath(request.authority.user_home))
        if not request.loads_equipment:
            return
        self._copy_instructions()
        # The folders in the home folder hold the owner's settings, and no repository's.
        if self._workspace != os.path.realpath(request.authority.user_home):
            self._link_skills()
            self._copy_files("subagents")
            self._copy_files("commands")
        if folder := program.get_place_in_home("skills"):
            for skill in request.definition.skills:
                write_skill(skill, context.scratch.home, folder)
                self._commands[skill.name] = _PromptCommand()

    def expand_command(self, prompt: str) -> str:
        """Return a task's prompt, or the text of the command that it names if the agent cannot look that up."""
        command, arguments = self._find_command(prompt)
        if not (command and (template := command.template)):
            return prompt
        text = template.replace("{{args}}", arguments) if "{{args}}" in template else f"{template}\n\n{arguments}"
        return text.rstrip() + (_HOW_TO_EXPAND if re.search(r"[!@]\{", template) else "")

    def place_instructions(self, prompt: str, whole_text: str) -> str:
        """Return what to send first: Remit's `whole_text`, unless the task's prompt is a command.

        An agent takes all that follows a command for its arguments, so the rest then goes into a file that it reads.
        """
        command, path = self._find_command(prompt)[0], self._program.get_place_in_home("instructions")
        if not (command and path) or command.template:
            return whole_text
        text = "\n\n".join([*self._instructions, _FOR_THE_MAIN_AGENT, self._transcript.mask(whole_text)])
        write_private_files(self._context.scratch.home, {path: text.encode()})
        self._transcript.add("prompt", whole_text)
        return prompt.strip()

    def _find_command(self, prompt: str) -> tuple[_PromptCommand | None, str]:
        """Return the command that a prompt starts with, if any, and its arguments."""
        found = _COMMAND.fullmatch(prompt)
        return (self._commands.get(found[1].replace(":", "/")), (found[2] or "").strip()) if found else (None, "")

    def _copy_instructions(self) -> None:
        """Join the first file of instructions in each folder from the repository's top down to the workspace."""
        for folder in self._folders:
            paths = (f"{folder}/{name}" for name in self._program.get_sources("instructions"))
            found = next(filter(os.path.isfile, paths), None)
            if found and (folder == self._workspace or self._is_own(found)) and (text := self._read(found)):
                self._instructions.append(text)
        if self._instructions and (path := self._program.get_place_in_home("instructions")):
            write_private_files(self._context.scratch.home, {path: "\n\n".join(self._instructions).encode()})

    def _link_skills(self) -> None:
        """Link to each skill of the repository. The agent follows the links itself, inside the sandbox."""
        folder = self._program.get_place_in_home("skills")
        for source in self._list_sources("skills") if folder else ():
            for name in sorted(os.listdir(source))[:EQUIPMENT_FILES]:
                if os.path.lexists(f"{source}/{name}/{SKILL_FILE}") and self._check_own(f"{source}/{name}"):
                    clear_private_path(self._context.scratch.home, f"{folder}/{name}").symlink_to(f"{source}/{name}")
                    self._commands[name] = _PromptCommand()

    def _copy_files(self, kind: str) -> None:
        """Copy the repository's subagents or commands, without the settings in them."""
        folder = self._program.get_place_in_home(kind)
        for source in self._list_sources(kind):
            paths = list(islice(self._walk(source), EQUIPMENT_FILES + 1))
            if paths[EQUIPMENT_FILES:]:
                self._note_left_out(source, f"only {EQUIPMENT_FILES:,} of its files are loaded")
            for path in paths[:EQUIPMENT_FILES]:
                stem, suffix = os.path.splitext(name := os.path.relpath(path, source))
                if suffix not in (".md", ".toml") or (text := self._read(path)) is None:
                    continue
                if kind == "commands":
                    self._commands[stem] = _PromptCommand(
                        tomllib.loads(text).get("prompt") if suffix == ".toml" else None
                    )
                if folder:
                    write_private_files(self._context.scratch.home, {f"{folder}/{name}": text.encode()})

    def _list_sources(self, kind: str) -> list[str]:
        paths = (f"{self._workspace}/{name}" for name in self._program.get_sources(kind))
        return [path for path in paths if os.path.isdir(path) and self._check_own(path)]

    def _walk(self, folder: str) -> Iterator[str]:
        """Yield the files below a folder, following the links that stay in the repository."""
        seen = set()
        for parent, folders, names in os.walk(folder, followlinks=True):
            if (real := os.path.realpath(parent)) in seen or not self._check_own(parent):
                folders.clear()
                continue
            seen.add(real)
            folders.sort()
            yield from (f"{parent}/{name}" for name in sorted(names))

    def _read(self, path: str) -> str | None:
        """Return a file's text without the settings in it, or note why it cannot be loaded."""
        if not (self._check_own(path) and os.path.isfile(path)):
            return None
        try:
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
                # A link may have been put in its way meanwhile.
                if not self._check_own(path_of_descriptor(file.fileno())):
                    return None
                content = file.read(EQUIPMENT_FILE_BYTES + 1) or b""
            if len(content) > EQUIPMENT_FILE_BYTES:
                raise ValueError(f"it is over {EQUIPMENT_FILE_BYTES // KIB} KiB")
            text = normalize_markdown(content.decode(errors="replace"))
            return _keep_toml_keys(text) if path.endswith(".toml") else change_keys(text, drop=_SETTINGS_KEYS)
        except (OSError, ValueError, RecursionError) as error:
            self._note_left_out(path, str(error))
            return None

    def _is_own(self, path: str) -> bool:
        """Whether a path leads to a place in the repository that the run may read. Remit reads with more rights."""
        real, rules = os.path.realpath(path), self._context.path_rules
        may_read = not rules or (rules.may_read(real) and rules.view.host_path(real) == real)
        return may_read and is_within(real, self._folders[0])

    def _check_own(self, path: str) -> bool:
        if not (is_own := self._is_own(path)):
            self._note_left_out(path, "it leads out of the repository, or to what the run may not read")
        return is_own

    def _note_left_out(self, path: str, why: str) -> None:
        self._transcript.add("note", f"The agent does not get all of {os.path.relpath(path, self._workspace)}: {why}.")


def escape_mentions(text: str) -> str:
    """Write each `$NAME` as `${NAME}` and `$5` as `$ 5`, which mean the same to a reader, and name no skill."""
    return re.sub(r"\$(?=[\w:-])", "$ ", re.sub(r"\$([A-Za-z_]\w*)", r"${\1}", text))


def _list_repository_folders(workspace: str, user_home: str) -> list[str]:
    """List the folders from the top of the workspace's git checkout, if it is in one, down to the workspace."""
    folders = [workspace, *takewhile(lambda folder: not is_within(user_home, folder), parents(workspace))]
    top = next((index for index, folder in enumerate(folders) if os.path.lexists(f"{folder}/.git")), 0)
    return folders[top::-1]


def _keep_toml_keys(text: str) -> str:
    kept = ((key, value) for key, value in tomllib.loads(text).items() if key in _KEPT_TOML_KEYS)
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in kept if isinstance(value, str))
    return "".join(lines).replace("\x7f", "\\u007f")  # the one character that JSON leaves bare and TOML does not
