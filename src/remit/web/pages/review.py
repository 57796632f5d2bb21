"""The page for reviewing and approving one task, where a person may narrow or widen its grant."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from starlette.responses import Response

from remit.control import dashboard
from remit.control.approval.approve import (
    GrantTerms,
    approve,
    list_starting_rights,
    make_offers,
    make_terms_from_form,
    parse_expiry,
    parse_rights,
)
from remit.control.approval.offer import Offer
from remit.control.approval.repairs import find_missing_rights, find_targets_to_ignore
from remit.control.approval.review import build_reviews
from remit.control.queries import inspect
from remit.http.errors import to_http_status
from remit.model.access.permissions import KINDS_BY_NAME, Right
from remit.model.errors import BadInput, Refused
from remit.model.grants.grant import LISTING_ORDER, Rights, list_rights
from remit.model.run import Run
from remit.model.task import State, Task
from remit.web.page_request import PageRequest, redirect
from remit.web.routing import PageRouter

router = PageRouter()

CHANGED_NOTICE = "This has changed since you loaded it, so nothing was approved. Read it again."

_ADDABLE_KINDS = [kind for kind in LISTING_ORDER if kind.add_label]
_DEFAULT_CONTEXT: dict[str, Any] = {"errors": {}, "notice": None, "repair": None, "ignoring": None, "is_amended": False}


@router.get("/tasks/{target}/review")
def review(request: PageRequest) -> Response:
    """Show the grant that approval would give, starting from the rights that the task holds.

    `?repair=RUN` adds the rights that a run lacked, `?ignore=RUN` ignores its refusals, and `?as-requested` starts from
    what the task requests instead.
    """
    task = inspect.get_task_to_change(request.session, request.target, None)
    run, ignoring = _find_run_in_query(request, "repair"), _find_run_in_query(request, "ignore")
    lacked, requested = find_missing_rights(task, run) if run else [], _requested_terms(task)
    held, ignored = requested if request.query("as-requested") else list_starting_rights(request.session, task)
    to_ignore = find_targets_to_ignore(task, ignoring) if ignoring else []
    try:
        return _render_review(
            request,
            task,
            _make_offer(request, task, [*held, *lacked], [*ignored, *to_ignore]),
            repair=run if lacked else None,
            ignoring=ignoring if to_ignore else None,
        )
    except BadInput as error:
        return _render_review(
            request, task, _make_default_offer(request, task), notice="Those terms cannot be had. " + error.message
        )


@router.post("/tasks/{target}/review")
def decide(request: PageRequest) -> Response:
    """Approve the grant, or show it again with the form's changes. Only a grant that was shown can be approved."""
    task = inspect.get_task_to_change(request.session, request.target, None)
    if task.revision.number != request.revision:
        return _render_review(request, task, _make_default_offer(request, task), status=409, notice=CHANGED_NOTICE)
    wanted, errors = _read_wanted_rights(request, task)
    ignored = [*request.form.getlist("ignored"), *filter(None, [request.field("ignore").strip()])]
    offer = None
    with _catch_field_error(errors, "rights"):
        offer = _make_offer(
            request, task, wanted, ignored, None if "expires" in errors else request.field("expires").strip()
        )
    if errors or not offer:
        shown = offer or _make_default_offer(request, task)
        return _render_review(request, task, shown, status=400, errors=errors, ticked=wanted)
    if request.field("do") not in ("approve", "enable"):
        return _render_review(request, task, offer)
    if offer.fingerprint != request.field("seen"):
        if not (seen := _find_seen_offer(request, task)):
            return _render_review(request, task, offer, status=409, notice=CHANGED_NOTICE)
        if not offer.only_narrows(seen):
            return _render_review(request, task, offer, status=409, is_amended=True)
    try:
        [approved] = approve(request.session, [offer], enable=request.field("do") == "enable")
    except Refused as error:
        return _render_review(request, task, offer, status=to_http_status(error), notice=error.message)
    if request.field("do") != "enable":
        return redirect(f"/tasks/{task.id}", "approved")
    return redirect(f"/tasks/{task.id}", "approved-enabled" if approved.state is State.ENABLED else "approved-spent")


def _find_seen_offer(request: PageRequest, task: Task) -> Offer | None:
    """Make again the offer that the form's page showed. Returns None if it would no longer be the same."""
    rights, ignored = _read_rights(request, "seen-right"), request.form.getlist("seen-ignored")
    with suppress(BadInput):
        offer = _make_offer(request, task, rights, ignored, request.field("seen-expires"))
        if offer.fingerprint == request.field("seen"):
            return offer
    return None


def _read_rights(request: PageRequest, field: str) -> list[Right]:
    return [Right(kind, target) for kind, _, target in (box.partition(":") for box in request.form.getlist(field))]


def _requested_terms(task: Task) -> tuple[list[Right], list[str]]:
    """Return the rights that a task requests, and the targets whose refusal it asks to have ignored."""
    return list_rights(task.definition.permissions), list(task.definition.ignore)


def _find_run_in_query(request: PageRequest, parameter: str) -> Run | None:
    return inspect.get_receipt(request.session, request.query(parameter)).run if request.query(parameter) else None


def _read_wanted_rights(request: PageRequest, task: Task) -> tuple[list[Right], dict[str, str]]:
    """Return the rights that are ticked or typed in the form, and an error for each field that is wrong."""
    wanted = _read_rights(request, "right")
    errors: dict[str, str] = {}
    for kind in _ADDABLE_KINDS:
        if not kind.is_switch and (typed := request.field(kind.name).strip()):
            with _catch_field_error(errors, kind.name):
                parse_rights(request.session, Rights.from_rights([Right(kind.name, typed)]), allow=True, task=task)
                wanted.append(Right(kind.name, typed))
    with _catch_field_error(errors, "expires"):
        parse_expiry(request.field("expires").strip() or None)
    return wanted, errors


@contextmanager
def _catch_field_error(errors: dict[str, str], field: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        errors[field] = error.message


def _make_offer(
    request: PageRequest, task: Task, wanted: list[Right], ignored: list[str], expires: str | None = None
) -> Offer:
    terms = make_terms_from_form(request.session, task, wanted, ignored, expires)
    return make_offers(request.session, [task.id], terms, task.revision.number)[0]


def _make_default_offer(request: PageRequest, task: Task) -> Offer:
    return make_offers(request.session, [task.id], GrantTerms(), task.revision.number)[0]


def _render_review(
    request: PageRequest, task: Task, offer: Offer, ticked: list[Right] | None = None, **context: Any
) -> Response:
    [task_review], offered = build_reviews(request.session, [offer]), list_rights(offer.authority.permissions)
    held, ignored_now = list_starting_rights(request.session, task)
    requested, requested_ignored = _requested_terms(task)
    return request.render(
        "review.html",
        review=task_review,
        task=task,
        kinds=KINDS_BY_NAME,
        addable_kinds=[
            kind
            for kind in _ADDABLE_KINDS
            if offer.authority.permissions.can_hold(kind) and (task.definition.setup or not kind.setup_key)
        ],
        held=held,
        offered=offered,
        requested=requested,
        is_as_requested=(set(offered), set(offer.authority.ignored)) == (set(requested), set(requested_ignored)),
        rights=list(dict.fromkeys([*held, *offered, *task_review.withheld])),
        ticked=offered if ticked is None else [*ticked, *(right for right in offered if right not in held)],
        ignored_now=ignored_now,
        ignored=list(dict.fromkeys([*ignored_now, *offer.authority.ignored])),
        ticked_ignored=offer.authority.ignored,
        is_reachable=dashboard.can_reach_workspace(task),
        **(_DEFAULT_CONTEXT | context),
    )
