"""The built-in agent's shell tool."""

from pydantic import Field

from remit.engines.builtin.output import decode_text
from remit.engines.builtin.tool import BuiltinTool, ProgramArgument
from remit.engines.builtin.tool_context import ToolContext
from remit.engines.tools.offered import ToolError
from remit.model.refusals import describe_refusals

_LONGEST_SECONDS = 7 * 24 * 3600


class Shell(BuiltinTool):
    """Run a command with /bin/sh in the workspace, and get what it printed.

    Each call is a new shell with no input, and whatever it leaves running is ended when it exits.
    """

    command: ProgramArgument
    timeout: int = Field(default=0, ge=0, le=_LONGEST_SECONDS, description="Seconds until it is ended; 0 for no limit.")

    def run(self, context: ToolContext) -> str:
        context.note_unseen_changes()
        earlier = context.refusals
        output = context.run_command(self.command, self.timeout or None)
        context.find_refusals_of(self.command, output.data)
        text = decode_text(output.data)
        if refused := [refusal for refusal in context.refusals if refusal not in earlier]:
            text = f"{text}\n[The grant did not allow it to {describe_refusals(refused)}.]".lstrip("\n")
        if output.timed_out:
            raise ToolError(f"{text}\n[The command was ended after {self.timeout} s.]".lstrip("\n"))
        if output.code != 0:
            raise ToolError(f"{text}\n[The command exited with status {output.code}.]".lstrip("\n"))
        return text or "[The command succeeded, and printed nothing.]"
