"""Opens an attempt's session with GitHub, and adds its requests to the outcome, with those in $REMIT_GITHUB."""

import json
import re
from collections.abc import Iterator
from contextlib import closing

from remit.engines.arguments import InvalidArguments
from remit.engines.tools.github.acting import ACTION_TOOLS
from remit.engines.tools.github.session import GitHubSession
from remit.engines.tools.offered import ToolError
from remit.model.errors import BadInput
from remit.model.fast_dataclass import fast_replace
from remit.model.github.own_items import OwnItems, find_own_items
from remit.model.github.payloads import parse_payload
from remit.model.limits import MIB
from remit.model.outcome import Outcome, Reason
from remit.runfiles.events import read_event
from remit.runner.job import Job
from remit.runner.next_file import read_run_file

_FILE_BYTES = 4 * MIB
_MOST_IN_FILE = 1_000
_TOOLS = {tool.kind: tool for tool in ACTION_TOOLS}
_SPACE = re.compile(r"[\s\ufeff]*")
"""What may stand between requests. Each file that is appended can bring a byte order mark."""


def open_github_session(job: Job) -> GitHubSession:
    """Make the session of an attempt. A run that follows from an event is held to that event's issue too."""
    request = job.request
    own = OwnItems("", ()) if request.is_origin_lost else None
    if request.event and request.event.trigger == "github":
        own = find_own_items(parse_payload(read_event(job.home.event(request.event.run_id)) or b"{}"))
    return GitHubSession(request, job.home.rate_limits, own)


def add_github_actions(outcome: Outcome, session: GitHubSession, path: str) -> Outcome:
    """Add what the attempt has asked for. A bad request in a command's file fails it, so that nothing is sent."""
    with closing(session):
        try:
            if not (session.request.definition.is_agent or outcome.reason):
                _take_file(session, path)
        except BadInput as error:
            detail = "Nothing is sent to GitHub, as $REMIT_GITHUB could not be used: " + error.message
            outcome = fast_replace(outcome, reason=Reason.GITHUB_REQUEST, detail=detail)
        # A close comes last, so that what explains it is there first.
        actions = sorted(session.actions.values(), key=lambda action: action.kind == "close")
    return fast_replace(outcome, github_actions=tuple(actions))


def _take_file(session: GitHubSession, path: str) -> None:
    for position, fields in enumerate(_parse_values(read_run_file(path, _FILE_BYTES)), 1):
        if position > _MOST_IN_FILE:
            raise BadInput(f"it has over {_MOST_IN_FILE:,} requests.")
        if not isinstance(fields, dict) or (kind := str(fields.pop("action", "")).strip().lower()) not in _TOOLS:
            raise BadInput(f"request {position} is not an object whose `action` is one of {', '.join(_TOOLS)}.")
        try:
            with session.taking_turn(None):
                _TOOLS[kind].parse(kind, fields).use(session)
        except (InvalidArguments, ToolError) as error:
            raise BadInput(f"request {position} is refused. {error}") from error


def _parse_values(text: str) -> Iterator[object]:
    """Yield the JSON values in a text, whether they are one to a line, spread over lines, or in a list."""
    decoder, end = json.JSONDecoder(strict=False), 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        try:
            value, end = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            raise BadInput(f"line {error.lineno} is not JSON: {error.msg}.") from error
        except (ValueError, RecursionError) as error:
            raise BadInput("it has a number that is too long, or is nested too deeply.") from error
        yield from value if isinstance(value, list) else [value]
