"""The agent's own tool calls: pieced together from its updates, recorded, and compared with the grant.

The comparison only explains. The agents do not always ask, nor say what they do, and the sandbox is what enforces.
"""

import json
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from remit.engines.acp.jsonrpc import ProtocolError
from remit.engines.acp.probes import Probes
from remit.engines.acp.tool_server import NAME
from remit.engines.port import AttemptContext
from remit.engines.reporting import ToolRefused, refusal_of, resolved
from remit.engines.transcript_writer import MaskedTranscript
from remit.model.access.hosts import canonical_host, spelled
from remit.model.limits import MIB
from remit.model.loose_json import LooseJson
from remit.model.outcome import Refusal
from remit.model.text.storable import is_storable
from remit.sandbox.policy.variables import LOOPBACK

_OPEN_CALLS = 1_000
_OPEN_CHARS = 64 * MIB
_PATHS = 100
_WRITING, _READING = ("edit", "delete", "move"), ("read", "search")
_PATH_ARGUMENTS = ("file_path", "filePath", "path", "dir_path")
_OURS = re.compile(rf"(mcp[\W_]+)?{NAME}[\W_]+(finish|ask)\b|(finish|ask)( ?\(|$)")
"""How the agents title a call of Remit's own tools."""
_QUOTED_PATH = re.compile(r'path "(/[^"\n]+)"')
_PRINTED_CHARS = MIB


@dataclass
class _Call:
    title: str = ""
    kind: str = ""
    given: str = ""
    result: str = ""
    printed: str = ""
    url: str = ""
    paths: list[str] = field(default_factory=list)
    is_command: bool = False
    is_ours: bool = False
    is_recorded: bool = False

    @property
    def name(self) -> str:
        return "execute" if self.is_command else self.kind or self.title or "tool"

    @property
    def size(self) -> int:
        return sum(map(len, (self.title, self.kind, self.given, self.result, self.printed, self.url, *self.paths)))

    def take(self, update: LooseJson) -> None:
        given, content = update["rawInput"].fields, update["content"].objects
        self.title = update["title"].raw_text or self.title
        self.kind = kind if (kind := update["kind"].raw_text) not in ("", "other") else self.kind
        self.given = json.dumps(given, ensure_ascii=False) if given else self.given or _edits(content)
        self.result = _result(content, update["rawOutput"]) or self.result
        if len(self.printed) < _PRINTED_CHARS:
            output = update["_meta.terminal_output"]
            self.printed += (output if output.value else update["_meta.terminal_output_delta"])["data"].raw_text
        self.url = update["rawInput.url"].raw_text or self.url
        # Codex calls `cat` a read, and `ls` a search. They are commands all the same.
        self.is_command |= self.kind == "execute" or "command" in given
        self.is_ours = "command" not in given and bool(_OURS.match(self.title))
        named = [item["path"].raw_text for item in (*update["locations"].objects, *content)]
        named += [update["rawInput"][argument].raw_text for argument in _PATH_ARGUMENTS]
        self.paths = list(dict.fromkeys(filter(None, named)))[:_PATHS] or self.paths


class Calls:
    def __init__(self, site: AttemptContext, workspace: str, scribe: MaskedTranscript) -> None:
        self._site = site
        self._workspace = workspace
        self._scribe = scribe
        self.probes = Probes(site.witness)
        self._open: dict[str, _Call] = {}
        self._open_chars = 0

    @property
    def are_running(self) -> bool:
        return any(not call.is_ours and (call.title or call.kind) for call in self._open.values())

    def update(self, update: LooseJson, *, is_asking: bool = False) -> None:
        """Raises ToolRefused."""
        name, status = update["toolCallId"].raw_text[:200], update["status"].value
        call = self._open.setdefault(name, _Call())
        self._open_chars -= call.size
        call.take(update)
        if is_over := status in ("completed", "failed"):
            del self._open[name]
        else:
            self._open_chars += call.size
        if len(self._open) > _OPEN_CALLS or self._open_chars > _OPEN_CHARS:
            raise ProtocolError("began tool calls without end")
        # Until then, its arguments may still be arriving.
        is_whole = is_asking or is_over or (status == "in_progress" and bool(call.given or call.paths))
        if call.is_ours or not is_whole:  # Remit records those when it answers them
            return
        self._record(call)
        if is_over:
            has_command = any(each.is_command for each in (call, *self._open.values()))
            self.probes.see_call(call.given or call.title, has_command=has_command)
            if call.is_command:
                self._site.find_refusals_in((call.printed or call.result).encode(errors="replace"))
            printed = self._scribe.cut_short(call.printed) if len(call.printed) >= _PRINTED_CHARS else call.printed
            self._scribe.add(
                "tool_result" if status == "completed" else "tool_error", printed or call.result, call.name
            )
        if refusal := self._refusal(call, has_failed=status == "failed"):
            raise ToolRefused(refusal)

    def drop_open(self) -> None:
        for call in self._open.values():
            if not call.is_ours and (call.title or call.given):
                self._record(call)
        self._open.clear()
        self._open_chars = 0

    def _record(self, call: _Call) -> None:
        if not call.is_recorded:
            call.is_recorded = True
            self._scribe.add("tool_call", call.given or call.title, call.name)

    def _refusal(self, call: _Call, *, has_failed: bool) -> Refusal | None:
        """What a command is refused goes on the receipt, and the agent may go on."""
        reach, witness = self._site.reach, self._site.witness
        if not reach or not witness or call.is_command:
            return None
        if call.kind == "fetch":
            hosts = (each for each in witness.refusals if each.kind == "host")
            return next((each for each in hosts if each.target in _spellings(call.url)), None)
        if call.kind not in (*_WRITING, *_READING):
            return None
        # Gemini turns down a path by itself, and then names it only in the error.
        paths = call.paths or (_QUOTED_PATH.findall(call.result[:5000])[:1] if has_failed else [])
        write, places = call.kind in _WRITING, [self._place(path) for path in paths if is_storable(path)]
        for place in places:
            if refusal := refusal_of(place, reach, write=write):
                return refusal
        deletions = witness.refusals if call.kind == "delete" or (write and has_failed) else ()
        return next((each for each in deletions if each.kind == "delete" and each.target in places), None)

    def _place(self, path: str) -> str:
        path = self._site.environment["HOME"] + path[1:] if path.startswith("~/") else path
        return resolved(os.path.join(self._workspace, path), self._site.reach)


def _edits(content: list[LooseJson]) -> str:
    edits = [{key: item[key].value for key in ("path", "newText")} for item in content if item["type"].value == "diff"]
    return json.dumps(edits[0] if len(edits) == 1 else edits, ensure_ascii=False) if edits else ""


def _result(content: list[LooseJson], raw: LooseJson) -> str:
    text = "\n".join(filter(None, (item["content.text"].raw_text for item in content)))
    return text or raw.raw_text or (json.dumps(raw.value, ensure_ascii=False) if raw.value else "")


def _spellings(url: str) -> list[str]:
    """As a refusal would name its host. Some agents turn http into https."""
    try:
        parts = urlsplit(url)
        host = canonical_host(parts.hostname or "") or ""
        hosts = (host, LOOPBACK, "::1") if host == "localhost" else (host,)  # which is reached with no proxy
        return [*hosts, *(spelled(each, port) for each in hosts for port in (parts.port, 80, 443))]
    except ValueError:
        return []
