"""The tool by which an agent that has no folder for skills loads those of its task."""

from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from remit.engines.port import AttemptContext
from remit.engines.private_files import write_skill
from remit.engines.quoting import cut_middle
from remit.engines.tools.offered import RESULT_BYTES, OfferedTool, RemitTool, ToolError
from remit.model.request import Request
from remit.model.skills.skill import SKILL_FILE

_FOLDER = "skills"
_DESCRIPTION_CHARS = 1_024
_LISTED_FILES = 100


class ReadSkill(RemitTool):
    """Load one of the skills that the task's owner gave you. Do so before any work that it fits, and follow it."""

    tool_name: ClassVar[str] = "read_skill"

    name: str
    file: str = Field(default=SKILL_FILE, description="Another of its files, by its path within the skill.")

    @classmethod
    def is_offered(cls, request: Request) -> bool:
        program = request.authority.agent
        has_folder = program and program.get_place_in_home("skills") and request.loads_equipment
        return bool(request.definition.skills) and not has_folder

    @classmethod
    def offer(cls, request: Request, context: AttemptContext) -> OfferedTool:
        """Put the skills where the run's commands can use them, and list them in the tool's description."""
        tool, lines = super().offer(request, context), []
        for skill in request.definition.skills:
            write_skill(skill, context.scratch.root, _FOLDER)
            lines.append(f"- {skill.name}: {skill.description[:_DESCRIPTION_CHARS]}")
        return replace(tool, description=request.mask("\n".join([tool.description, *lines])))

    def run(self, request: Request, context: AttemptContext) -> str:
        skills = {skill.name: skill for skill in request.definition.skills}
        if not (skill := skills.get(self.name.lstrip("/$"))):
            raise ToolError(f"There is no such skill. The skills are {', '.join(skills)}.")
        folder = f"{context.scratch.root}/{_FOLDER}/{skill.name}"
        others = ", ".join(skill.other_paths[:_LISTED_FILES]) + ", …" * bool(skill.other_paths[_LISTED_FILES:])
        path = self.file.removeprefix(f"{folder}/").removeprefix("./")
        if path == SKILL_FILE:
            return skill.files[path] + (f"\n[Its other files are in {folder}: {others}]" if others else "")
        if path not in skill.files:
            raise ToolError(f"The skill has no such text file. Its other files are: {others or 'none'}.")
        return cut_middle(request.mask(skill.files[path]), 4 * RESULT_BYTES) or "[The file is empty.]"
