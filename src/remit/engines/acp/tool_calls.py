"""Follows the calls that a coding agent makes of its own tools, records them, and compares them with the grant.

The comparison only explains. The agents do not always ask, nor say what they do, and the sandbox is what enforces.
"""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from remit.engines.acp.jsonrpc import ProtocolError
from remit.engines.acp.probes import ProbeFilter
from remit.engines.acp.tool_server import SERVER_NAME, ToolServer
from remit.engines.file_access import find_path_refusal, resolve_path
from remit.engines.port import AttemptContext
from remit.engines.reporting import ToolRefused, report_reads_named_in, report_refused_read
from remit.engines.transcript_writer import MaskedTranscript
from remit.model.access.hosts import allows_host, canonical_host, format_host_port
from remit.model.access.request_rules import list_named_hosts
from remit.model.limits import MIB
from remit.model.loose_json import Json, LooseJson
from remit.model.outcome import Refusal
from remit.model.refusals import make_host_refusal
from remit.model.text.storable import is_storable
from remit.runfiles.transcript import COMMAND_STOPPED
from remit.sandbox.policy.variables import LOOPBACK

_MOST_OPEN_CALLS = 1_000
_MOST_OPEN_CHARS = 64 * MIB
_MOST_PATHS = 100
_WRITING, _READING = ("edit", "delete", "move"), ("read", "search")
_PATH_ARGUMENTS = ("file_path", "filePath", "path", "dir_path")
_REMITS_TOOL_TITLE = re.compile(rf"(?:mcp[\W_]+)?{SERVER_NAME}[\W_]+([\w-]+)|([\w-]+)(?: ?\(|$)")
"""How the agents title a call to Remit's tool server. One of the groups is the tool's name."""
_QUOTED_PATH = re.compile(r'path "(/[^"\n]+)"')
_BLOCKED_URL = re.compile(r"blocked or private host (\S+) is not allowed")
"""Gemini turns down a private host by itself, so the sandbox never sees that fetch."""
_PRINTED_CHARS = MIB


@dataclass
class _AgentToolCall:
    """One tool call, as pieced together from the agent's updates so far."""

    title: str = ""
    kind: str = ""
    arguments: str = ""
    result: str = ""
    description: str = ""
    """What stood in the place of a result before the call began."""
    printed: str = ""
    url: str = ""
    paths: list[str] = field(default_factory=list)
    is_command: bool = False
    is_remits: bool = False
    is_recorded: bool = False
    show_output: Callable[[bytes], None] | None = None
    shown: str = ""
    """The output that the transcript has had while the command runs."""

    @property
    def name(self) -> str:
        return "execute" if self.is_command else self.kind or self.title or "tool"

    @property
    def size(self) -> int:
        return sum(map(len, (self.title, self.kind, self.arguments, self.result, self.printed, self.url, *self.paths)))

    @property
    def output(self) -> str:
        """What a command has printed so far. Some agents send the new part, and others all of it as the result."""
        return self.printed or ("" if self.result == self.description else self.result)

    def apply_update(self, update: LooseJson, remits_schemas: Mapping[str, Json]) -> None:
        arguments, content = update["rawInput"].fields, update["content"].objects
        self.title = update["title"].raw_text or self.title
        self.kind = kind if (kind := update["kind"].raw_text) not in ("", "other") else self.kind
        self.arguments = (
            json.dumps(arguments, ensure_ascii=False) if arguments else self.arguments or _format_edits(content)
        )
        self.result = _format_result(content, update["rawOutput"]) or self.result
        if not self.is_recorded:
            self.description = self.result
        if len(self.printed) < _PRINTED_CHARS:
            output = update["_meta.terminal_output"]
            self.printed += (output if output.value else update["_meta.terminal_output_delta"])["data"].raw_text
        self.url = update["rawInput.url"].raw_text or self.url
        # Codex calls `cat` a read, and `ls` a search. They are commands all the same.
        self.is_command |= self.kind == "execute" or "command" in arguments
        title = _REMITS_TOOL_TITLE.match(self.title)
        schema = remits_schemas.get(title[1] or title[2]) if title else None
        self.is_remits = schema is not None and ("command" not in arguments or "command" in schema["properties"])
        named = [item["path"].raw_text for item in (*update["locations"].objects, *content)]
        named += [update["rawInput"][argument].raw_text for argument in _PATH_ARGUMENTS]
        self.paths = list(dict.fromkeys(filter(None, named)))[:_MOST_PATHS] or self.paths


class ToolCallTracker:
    """Writes each of an agent's tool calls and its result to the transcript, once its updates have said enough."""

    def __init__(
        self, context: AttemptContext, workspace: str, transcript: MaskedTranscript, tool_server: ToolServer
    ) -> None:
        self._remits_schemas = {name: schema for name, _, schema in tool_server.list_tools()}
        self._context = context
        self._workspace = workspace
        self._transcript = transcript
        self.probes = ProbeFilter(context.access_recorder)
        self._open: dict[str, _AgentToolCall] = {}
        self._open_chars = 0

    @property
    def has_running_calls(self) -> bool:
        return any(not call.is_remits and (call.title or call.kind) for call in self._open.values())

    def update(self, update: LooseJson, *, is_asking: bool = False) -> None:
        """Take in one update of a tool call. Raises ToolRefused if the call writes or deletes outside the grant.

        `is_asking` is set when the update came in a request for permission.
        """
        name, status = update["toolCallId"].raw_text[:200], update["status"].value
        call = self._open.setdefault(name, _AgentToolCall())
        self._open_chars -= call.size
        call.apply_update(update, self._remits_schemas)
        if is_over := status in ("completed", "failed"):
            del self._open[name]
        else:
            self._open_chars += call.size
        if len(self._open) > _MOST_OPEN_CALLS or self._open_chars > _MOST_OPEN_CHARS:
            raise ProtocolError("began tool calls without end")
        # Until then, its arguments may still be arriving.
        is_whole = is_asking or is_over or (status == "in_progress" and bool(call.arguments or call.paths))
        if call.is_remits:  # Remit records those when it answers them
            return
        is_in_its_title = status == "in_progress" and update["rawInput"].value is None  # as Gemini gives a command
        if call.is_command and not is_over and (is_whole or is_in_its_title or call.is_recorded or call.printed):
            self._record(call)
            self._show_output(call)
        if not is_whole:
            return
        if is_over or call.arguments or call.kind != "edit":  # Gemini says what it wrote only when it has
            self._record(call)
        if is_over:
            has_command = any(other.is_command for other in (call, *self._open.values()))
            self.probes.note_ended_call(call.arguments or call.title, has_command=has_command)
            if call.is_command and (recorder := self._context.access_recorder):
                self._context.find_refusals_in((call.printed or call.result).encode(errors="replace"))
                report_reads_named_in(call.arguments or call.title, recorder)
            printed = (
                self._transcript.mask_truncated(call.printed) if len(call.printed) >= _PRINTED_CHARS else call.printed
            )
            self._transcript.add(
                "tool_result" if status == "completed" else "tool_error", printed or call.result, call.name
            )
        if refusal := self._find_refusal(call, has_failed=status == "failed"):
            if call.kind in _WRITING:
                raise ToolRefused(refusal)
            # The sandbox fails the call. Some agents would take a "no" from Remit for the end of their turn.
            report_refused_read(refusal, self._context.access_recorder, self._transcript.mask)

    def close_open_calls(self) -> None:
        """Record and forget the calls that never ended, when a turn or the attempt is over."""
        for call in self._open.values():
            if not call.is_remits and (call.title or call.arguments):
                self._record(call)
                if call.is_command and call.output:
                    printed = self._transcript.mask_cut_off(call.output)
                    self._transcript.add("tool_error", f"{printed}\n{COMMAND_STOPPED}", call.name)
        self._open.clear()
        self._open_chars = 0

    def _record(self, call: _AgentToolCall) -> None:
        if not call.is_recorded:
            call.is_recorded = True
            self._transcript.add("tool_call", call.arguments or call.title, call.name)

    def _show_output(self, call: _AgentToolCall) -> None:
        # Output that does not go on from what was shown has lost its start, which may be inside a secret.
        if len(call.output) > len(call.shown) and call.output.startswith(call.shown):
            call.show_output = call.show_output or self._transcript.start_tool_output(call.name)
            call.show_output(call.output[len(call.shown) :].encode(errors="replace"))
            call.shown = call.output

    def _find_refusal(self, call: _AgentToolCall, *, has_failed: bool) -> Refusal | None:
        """Find what a file tool or a fetch was refused. A command's refusals are the sandbox's to list."""
        path_rules, access_recorder = self._context.path_rules, self._context.access_recorder
        if not path_rules or not access_recorder or call.is_command:
            return None
        if call.kind == "fetch":
            hosts = (recorded for recorded in access_recorder.refusals if recorded.kind == "host")
            met = next((recorded for recorded in hosts if recorded.target in _host_spellings(call.url)), None)
            if not met and has_failed and (blocked := _BLOCKED_URL.search(call.result[:5000])):
                return _find_url_refusal(blocked[1], access_recorder.permissions.network)
            if not met and has_failed and not self._context.sees_writes:  # what goes past the proxy is refused unseen
                return _find_url_refusal(call.url, access_recorder.permissions.network)
            return met
        if call.kind not in (*_WRITING, *_READING):
            return None
        # Gemini turns down a path by itself, and then names it only in the error.
        paths = call.paths or (_QUOTED_PATH.findall(call.result[:5000])[:1] if has_failed else [])
        write, places = call.kind in _WRITING, [self._resolve(path) for path in paths if is_storable(path)]
        for place in places:
            if refusal := find_path_refusal(place, path_rules, write=write):
                return refusal
        deletions = access_recorder.refusals if call.kind == "delete" or (write and has_failed) else ()
        return next(
            (recorded for recorded in deletions if recorded.kind == "delete" and recorded.target in places), None
        )

    def _resolve(self, path: str) -> str:
        path = self._context.environment["HOME"] + path[1:] if path.startswith("~/") else path
        return resolve_path(os.path.join(self._workspace, path), self._context.path_rules)


def _format_edits(content: list[LooseJson]) -> str:
    edits = [{key: item[key].value for key in ("path", "newText")} for item in content if item["type"].value == "diff"]
    return json.dumps(edits[0] if len(edits) == 1 else edits, ensure_ascii=False) if edits else ""


def _format_result(content: list[LooseJson], raw: LooseJson) -> str:
    text = "\n".join(filter(None, (item["content.text"].raw_text for item in content)))
    return text or raw.raw_text or (json.dumps(raw.value, ensure_ascii=False) if raw.value else "")


def _find_url_refusal(url: str, network: Sequence[str]) -> Refusal | None:
    try:
        parts = urlsplit(url)
        host, port = canonical_host(parts.hostname or ""), parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    return make_host_refusal(host, port) if host and not allows_host(list_named_hosts(network), host, port) else None


def _host_spellings(url: str) -> list[str]:
    """List the ways in which a refusal could name this URL's host. Some agents turn http into https."""
    try:
        parts = urlsplit(url)
        host = canonical_host(parts.hostname or "") or ""
        hosts = (host, LOOPBACK, "::1") if host == "localhost" else (host,)  # which is reached with no proxy
        return [*hosts, *(format_host_port(name, port) for name in hosts for port in (parts.port, 80, 443))]
    except ValueError:
        return []
