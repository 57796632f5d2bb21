"""Reviewing and approving one task, on terms of the person's choice."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from starlette.responses import Response

from remit.control import dashboard
from remit.control.approval.approve import Terms, approve, held_by, offers, read_expiry, read_rights, terms_for
from remit.control.approval.offer import Offer
from remit.control.approval.repairs import rights_lacked, targets_to_ignore
from remit.control.approval.review import reviews
from remit.control.queries import inspect
from remit.http.errors import to_http_status
from remit.model.access.permissions import KINDS_BY_NAME, Right
from remit.model.errors import BadInput, Refused
from remit.model.grants.grant import LISTING_ORDER, Rights, rights_in
from remit.model.run import Run
from remit.model.task import Task
from remit.web.page_request import PageRequest, go_to
from remit.web.routing import PageRouter

site = PageRouter()

CHANGED = "This has changed since you loaded it, so nothing was approved. Read it again."

_ADDABLE_KINDS = [kind for kind in LISTING_ORDER if kind.add_label]
_USUAL: dict[str, Any] = {"errors": {}, "notice": None, "repair": None, "accepted": None}


@site.get("/tasks/{target}/review")
def review(visit: PageRequest) -> Response:
    task = inspect.task_to_change(visit.session, visit.target, None)
    run, accepted = _run_named(visit, "repair"), _run_named(visit, "ignore")
    lacked, requested = rights_lacked(task, run) if run else [], _requested(task)
    held, ignored = requested if visit.query("as-requested") else held_by(visit.session, task)
    to_ignore = targets_to_ignore(task, accepted) if accepted else []
    try:
        return _review(
            visit,
            task,
            _offer(visit, task, [*held, *lacked], [*ignored, *to_ignore]),
            repair=run if lacked else None,
            accepted=accepted if to_ignore else None,
        )
    except BadInput as error:
        return _review(visit, task, _unchanged(visit, task), notice=("Those terms cannot be had. " + error.message))


@site.post("/tasks/{target}/review")
def decide(visit: PageRequest) -> Response:
    task = inspect.task_to_change(visit.session, visit.target, None)
    if task.revision.number != visit.revision:
        return _review(visit, task, _unchanged(visit, task), status=409, notice=CHANGED)
    wanted, errors = _wanted(visit, task)
    ignored = [*visit.form.getlist("ignored"), *filter(None, [visit.field("ignore").strip()])]
    offer = None
    with _noting(errors, "rights"):
        offer = _offer(visit, task, wanted, ignored, None if "expires" in errors else visit.field("expires").strip())
    if errors or not offer:
        shown = offer or _unchanged(visit, task)
        return _review(visit, task, shown, status=400, errors=errors, ticked=wanted)
    if visit.field("do") not in ("approve", "enable"):
        return _review(visit, task, offer)
    if offer.fingerprint != visit.field("seen"):
        notice = "The grant now differs from the one that was shown, so nothing was approved. Read it, then approve."
        return _review(visit, task, offer, status=409, notice=notice)
    try:
        [approved] = approve(visit.session, [offer], enable=visit.field("do") == "enable")
    except Refused as error:
        return _review(visit, task, offer, status=to_http_status(error), notice=error.message)
    return go_to(
        f"/tasks/{task.id}", "enabled" if visit.field("do") == "enable" and approved.next_run_at else "approved"
    )


def _requested(task: Task) -> tuple[list[Right], list[str]]:
    return rights_in(task.definition.permissions), list(task.definition.ignore)


def _run_named(visit: PageRequest, parameter: str) -> Run | None:
    return inspect.receipt(visit.session, visit.query(parameter)).run if visit.query(parameter) else None


def _wanted(visit: PageRequest, task: Task) -> tuple[list[Right], dict[str, str]]:
    """The rights that are ticked or typed, and the faults in the fields."""
    wanted = [Right(kind, target) for kind, _, target in (box.partition(":") for box in visit.form.getlist("right"))]
    errors: dict[str, str] = {}
    for kind in _ADDABLE_KINDS:
        if not kind.is_switch and (typed := visit.field(kind.name).strip()):
            with _noting(errors, kind.name):
                read_rights(visit.session, Rights.of([Right(kind.name, typed)]), allow=True, task=task)
                wanted.append(Right(kind.name, typed))
    with _noting(errors, "expires"):
        read_expiry(visit.field("expires").strip() or None)
    return wanted, errors


@contextmanager
def _noting(errors: dict[str, str], field: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        errors[field] = error.message


def _offer(
    visit: PageRequest, task: Task, wanted: list[Right], ignored: list[str], expires: str | None = None
) -> Offer:
    terms = terms_for(visit.session, task, wanted, ignored, expires)
    return offers(visit.session, [task.id], terms, task.revision.number)[0]


def _unchanged(visit: PageRequest, task: Task) -> Offer:
    return offers(visit.session, [task.id], Terms(), task.revision.number)[0]


def _review(visit: PageRequest, task: Task, offer: Offer, ticked: list[Right] | None = None, **more: Any) -> Response:
    [found], offered = reviews(visit.session, [offer]), rights_in(offer.authority.permissions)
    held, ignored_now = held_by(visit.session, task)
    asked, asked_ignored = _requested(task)
    return visit.render(
        "review.html",
        review=found,
        task=task,
        kinds=KINDS_BY_NAME,
        addable_kinds=[kind for kind in _ADDABLE_KINDS if offer.authority.permissions.can_hold(kind)],
        held=held,
        offered=offered,
        asked=asked,
        is_as_requested=(set(offered), set(offer.authority.ignored)) == (set(asked), set(asked_ignored)),
        rights=list(dict.fromkeys([*held, *offered, *found.withheld])),
        ticked=offered if ticked is None else [*ticked, *(each for each in offered if each not in held)],
        ignored_now=ignored_now,
        ignored=list(dict.fromkeys([*ignored_now, *offer.authority.ignored])),
        ticked_ignored=offer.authority.ignored,
        is_reachable=dashboard.can_reach_workspace(task),
        **(_USUAL | more),
    )
