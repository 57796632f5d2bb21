"""Finds the open pull request that a run adds to, and tells the run what has become of its task's pull requests."""

from collections.abc import Iterator

from remit.model.loose_json import LooseJson
from remit.model.outcome import AttemptEnded, Reason
from remit.model.pushes import EarlierPulls, Push, Report, list_branches, select_pushes
from remit.model.request import Request
from remit.repository.github.auth import SignedInRepository
from remit.repository.github.feedback import read_checks, read_discussion
from remit.repository.github.publish import build_link, find_pull_request, is_merged

_MOST_LOOKED_UP = 10
_MOST_CLOSED = 3
_OPEN_CHARS = 24_000
_CLOSED_CHARS = 4_000


def find_earlier_pulls(
    repository: SignedInRepository, request: Request, target: str, subject: int | None
) -> EarlierPulls:
    """Look up the task's pull requests into `target` for `subject`. Raises AttemptEnded, also to skip the run."""
    assert request.definition.repository
    when_open, pushes = request.definition.repository.when_open, request.pushes
    # A reply is about its conversation's pull request, and an event may be about one of the task's own.
    replied = {run.id for run in request.reply.earlier} if request.reply else set()
    named = list_branches(push for push in pushes if push.run_id in replied or (subject and push.number == subject))
    branches = list(dict.fromkeys([*named, *list_branches(select_pushes(pushes, target, subject))]))
    found, closed = EarlierPulls(), 0
    for place, branch in enumerate(branches[:_MOST_LOOKED_UP]):
        own = [push for push in pushes if push.branch == branch]
        pull, unsent = _look_up(repository, own), [push.unsent for push in reversed(own) if push.unsent]
        if pull and pull["state"].text != "open":
            found.merged |= {branch} if is_merged(pull) else set()
            if not is_merged(pull) and (closed := closed + 1) <= _MOST_CLOSED:
                found.reports.append(_report_closed(repository, pull))
            elif is_merged(pull) and not place:
                found.reports.append(Report(f"This task's last pull request, #{pull['number'].value}, was merged."))
        elif (pull or unsent) and not found.branch and (when_open != "new" or branch in named):
            if when_open == "skip" and not request.reply and branch not in named:
                state = f", {build_link(repository, pull)}, is still open" if pull else " is waiting to be opened"
                raise AttemptEnded(Reason.NOTHING_TO_DO, f"Its pull request{state}, and it has `when_open: skip`.")
            reports = [_report_open(repository, pull) if pull else _report_unsent(), *found.reports]
            # The search goes on, or the second run on this one could propose again what was closed before it.
            found = EarlierPulls(branch, bool(pull), own[0].target, own[0].subject, unsent, found.merged, reports)
    return found


def _look_up(repository: SignedInRepository, pushes: list[Push]) -> LooseJson | None:
    """Return the pull request of the branch that these pushes went to. A person may have opened it by hand."""
    number = next((push.number for push in pushes if push.number), None)
    if number and (response := repository.call("GET", f"/pulls/{number}")).status == 200:
        # The same name may stand for another repository by now.
        return response.body if response.body["head.ref"].text == pushes[0].branch else None
    return find_pull_request(repository, pushes[0].branch)


def _report_open(repository: SignedInRepository, pull: LooseJson) -> Report:
    checks = read_checks(repository, pull["head.sha"].text)
    return Report(" ".join(_describe_open(pull)), f"{read_discussion(repository, pull, _OPEN_CHARS)}\n\n{checks}")


def _describe_open(pull: LooseJson) -> Iterator[str]:
    yield f"This task's pull request #{pull['number'].value} is open{', as a draft' if pull['draft'].value else ''}."
    yield "The clone is on its branch, and new commits there are added to it, with the summary as a comment."
    yield "If a comment on it started this run, the summary is posted as the answer, with or without new commits."
    yield "Do not repeat what it has, do not rewrite its commits, and keep the changes that people have made in it."
    if pull["mergeable"].value is False:
        yield "It conflicts with the branch that it goes into."


def _report_unsent() -> Report:
    return Report(
        "This task's pull request is about to be opened. The clone has its commits, and new ones are added to it."
    )


def _report_closed(repository: SignedInRepository, pull: LooseJson) -> Report:
    return Report(
        f"This task's pull request #{pull['number'].value} was closed without being merged. "
        "Do not propose the same change again, unless the task's owner asks for it or the objection has been met.",
        read_discussion(repository, pull, _CLOSED_CHARS),
    )
