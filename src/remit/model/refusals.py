"""Decides when refusals make a run `denied`, and works out the command that would grant what it lacked."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from remit.model.access.hosts import RESERVED_WORDS, Address, format_host_port, parse_ip_address
from remit.model.access.permissions import PERMISSION_KINDS, SETUP_HOST, Right
from remit.model.access.request_rules import EVERY_METHOD, METHODS, PATH_CHARS, get_rule
from remit.model.advice import Command
from remit.model.fast_dataclass import fast_replace, frozen
from remit.model.outcome import Outcome, Reason, Refusal, Status
from remit.model.text.storable import make_storable

STAMP = re.compile(r"\d{4,}(?:[-_.:T]\d+)*")
"""A date or a process id in a name."""

_EXTERNAL_FAILURES = (Reason.UNAVAILABLE, Reason.TOOL_UNAVAILABLE, Reason.MODEL, Reason.INTERNAL_ERROR)
_LOOKING_KINDS = ("read", "host", "processes")
"""Where one of these is incidental, as it is for an agent's commands, it does not turn a failure into a denial."""
_VERBS = {kind.name: kind.verb for kind in PERMISSION_KINDS if kind.verb}
_SWITCHES = {kind.name for kind in PERMISSION_KINDS if kind.is_switch}
_MOST_IGNORES = 5
_WEB_PORTS = (80, 443)


@frozen
class AcceptedRefusals:
    """The refusals that do not count against a grant's runs."""

    tolerated: Collection[str] = ()
    """The identities of the refusals that the grant's successful runs have met."""
    ignored: Collection[str] = ()
    """The targets that its owner named with --ignore."""

    def __contains__(self, refusal: Refusal) -> bool:
        return identify_refusal(refusal) in self.tolerated or any(
            is_ignored_by(target, refusal) for target in self.ignored
        )


def make_host_refusal(host: str, port: int) -> Refusal:
    """Make the refusal for a canonical host that is not granted.

    For a web site it suggests granting the name, and for anything else only the one port.
    """
    return Refusal("host", format_host_port(host, port), None if host in RESERVED_WORDS else _suggest_host(host, port))


def make_request_refusal(method: str, host: str, port: int, path: str, *, has_repair: bool = True) -> Refusal:
    """Make the refusal for a request that no rule of its host allows. It suggests the rule for just that request."""
    method, shown = (ascii(text)[1:-1] for text in (method[:20], "/" + path[:PATH_CHARS].removeprefix("/")))
    rule = f"{method} {_suggest_host(host, port)}{shown}"
    can_be_granted = has_repair and method in (*METHODS, EVERY_METHOD) and len(path) <= PATH_CHARS
    return Refusal("host", rule, rule if can_be_granted else None)


def _suggest_host(host: str, port: int) -> str:
    is_site = port in _WEB_PORTS and host != "localhost" and not parse_ip_address(host)
    return host if is_site else format_host_port(host, port)


def make_address_refusal(host: str, address: Address, port: int) -> Refusal:
    """Make the refusal for a host that is granted, but resolves to a private address that is not."""
    return Refusal("host", format_host_port(host, port), format_host_port(str(address), port))


def identify_refusal(refusal: Refusal) -> str:
    """Return a key for a refusal that is the same in every run.

    A date, a process id or a temporary file's random name in the target does not change the key.
    """
    if refusal.kind in ("host", SETUP_HOST, "listen"):
        return f"{refusal.kind} {refusal.target}"
    target = f"{refusal.target.rpartition('/')[0]}/*" if refusal.made_up else refusal.target
    return f"{refusal.kind} {make_storable(STAMP.sub('#', target)[:500])}"


def is_ignored_by(ignored: str, refusal: Refusal) -> bool:
    """Whether a target given to --ignore covers the refusal. A folder covers what is in it, and a host its ports."""
    if not ignored.startswith("/"):
        return ignored in (refusal.target, refusal.target.rpartition(":")[0])
    if refusal.made_up and ignored.rpartition("/")[0] == refusal.target.rpartition("/")[0]:
        return True
    named, target = (STAMP.sub("#", path) for path in (ignored, refusal.target))
    return PurePosixPath(target).is_relative_to(named) or fnmatchcase(refusal.target, ignored)


def is_stamped(name: str) -> bool:
    """Whether the name seems to hold a date or a process id, and so to differ in the next run."""
    return bool(STAMP.search(name))


def judge_refusals(outcome: Outcome, accepted: AcceptedRefusals) -> Outcome:
    """Turn an outcome into a denial if a refusal that is not accepted may have kept the run from its work."""
    unaccepted = [refusal for refusal in outcome.refusals if refusal not in accepted]
    suspects = [refusal for refusal in unaccepted if not refusal.is_tool_error]
    # A precheck that was kept from looking has not found that there is nothing to do.
    has_failed = outcome.status is Status.FAILED or outcome.reason is Reason.NOTHING_TO_DO
    if outcome.status is Status.SUCCEEDED:
        blamed = [] if outcome.is_verified else [refusal for refusal in suspects if not refusal.incidental]
        detail = "The command exited with status 0." if outcome.exit_code == 0 else "The agent reported success."
    elif has_failed and outcome.reason not in _EXTERNAL_FAILURES:
        blamed = [refusal for refusal in suspects if not (refusal.incidental and refusal.kind in _LOOKING_KINDS)]
        detail = outcome.detail or ""
    else:
        return outcome
    if not blamed:
        ignored = [
            refusal
            for refusal in outcome.refusals
            if any(is_ignored_by(target, refusal) for target in accepted.ignored)
        ]
        kept = (fast_replace(refusal, allow=None) if refusal in ignored else refusal for refusal in outcome.refusals)
        return fast_replace(outcome, refusals=tuple(kept)) if ignored and not has_failed else outcome
    needed = (
        refusal if refusal in unaccepted else fast_replace(refusal, allow=None, incidental=True)
        for refusal in outcome.refusals
    )
    detail += f" It was not allowed to {describe_refusals(blamed, in_setup=outcome.reason is Reason.SETUP_FAILED)}."
    return fast_replace(
        outcome,
        reason=Reason.PERMISSION,
        detail=detail.lstrip() if detail[0].isspace() else detail,  # `lstrip` would drop the detail's steps
        refusals=tuple(needed),
        nothing_to_report=False,
    )


def describe_refusals(refusals: Sequence[Refusal], *, in_setup: bool = False) -> str:
    """Describe the first refusal and count the rest, to complete "It was not allowed to".

    `in_setup` says that the sentence is already about the setup.
    """
    first, more = refusals[0], len(refusals) - 1
    when = " in its setup" if first.kind == SETUP_HOST and not in_setup else ""
    return f"{choose_verb(first.kind, first.target)} {first.target}{when}" + (f" (and {more:,} more)" if more else "")


def choose_verb(kind: str, target: str) -> str:
    """Return the verb for what was refused: a run reaches a host, and sends a request."""
    return "send" if kind in ("host", SETUP_HOST) and get_rule(target) else _VERBS.get(kind, kind)


def suggest_repair(outcome: Outcome, task: str) -> Command | None:
    """Return the `remit approve` command that grants what a run lacked, or None if there is nothing to grant."""
    options = [right.as_option("allow") for right in list_missing_rights(outcome)]
    return Command("approve", task, " ".join(options)) if options else None


def list_targets_to_ignore(outcome: Outcome) -> list[str]:
    """List the targets to pass to --ignore, for a command that was denied only for its refusals.

    Empty if they are many.
    """
    if outcome.reason is not Reason.PERMISSION or outcome.exit_code != 0:
        return []
    targets = list(dict.fromkeys(refusal.target for refusal in outcome.refusals if not refusal.incidental))
    return targets if len(targets) <= _MOST_IGNORES else []


def list_missing_rights(outcome: Outcome) -> list[Right]:
    """Return the rights that a run lacked: what it was refused, and what its failure seems to have wanted."""
    refused = [
        Right(refusal.kind, "" if refusal.kind in _SWITCHES else refusal.allow)
        for refusal in outcome.refusals
        if refusal.allow
    ]
    wanted = list(dict.fromkeys([*refused, *(Right("read", path) for path in outcome.unreadable)]))
    paths = {kind: {right.target for right in wanted if right.kind == kind} for kind in ("read", "write")}
    hidden = {refusal.allow for refusal in outcome.refusals if refusal.is_hidden_in_home}

    def is_covered(kind: str, target: str) -> bool:
        if kind not in paths:
            return False
        parents = set(map(str, PurePosixPath(target).parents))
        if target in hidden:
            parents = {folder for folder in parents if "/." in folder}
        return not parents.isdisjoint(paths["write"] | paths[kind]) or (kind == "read" and target in paths["write"])

    return [right for right in wanted if not is_covered(right.kind, right.target)]
