"""The people in the settings, and each person's own page: role, bounds, sign-in link and disabling. For admins."""

import re
from typing import Any

from starlette.responses import Response

from remit.control.accounts import people, signing_in
from remit.http.errors import to_http_status
from remit.http.service import get_service
from remit.model.access.actor import Scope
from remit.model.access.permission_kind import PermissionKind, ValueType
from remit.model.access.permissions import BOUNDED_KINDS
from remit.model.errors import BadInput, Forbidden, Refused, Unauthenticated
from remit.model.grants.grant import Rights
from remit.model.people import Person
from remit.web.page_request import PageRequest, parse_whole_number, redirect
from remit.web.pages.settings.page import router, section


@section("people", 55)
def load(request: PageRequest) -> dict[str, Any]:
    return {"people": people.list_people(request.session) if request.session.actor.has_scope(Scope.ADMIN) else []}


@router.get("/settings/people")
def show_new(request: PageRequest) -> Response:
    request.session.require(Scope.ADMIN)
    return _render(request, None)


@router.post("/settings/people")
def add(request: PageRequest) -> Response:
    is_admin = request.field("role") == "admin"
    allow = Rights() if is_admin else _read_bounds(request)
    try:
        person = people.add(request.session, request.field("name").strip(), admin=is_admin, allow=allow)
    except (Forbidden, Unauthenticated):
        raise
    except (BadInput, Refused) as error:
        return _render(request, None, error)
    return redirect(f"/settings/people/{person.name}", "person-added")


@router.get("/settings/people/{target}")
def show(request: PageRequest) -> Response:
    return _render(request, people.get(request.session, request.target))


@router.post("/settings/people/{target}")
def change(request: PageRequest) -> Response:
    person, is_admin = people.get(request.session, request.target), request.field("role") == "admin"
    try:
        people.set_from_form(
            request.session,
            person.name,
            admin=is_admin,
            wanted=_read_bounds(request),
            seen=request.field("seen"),
            may_revoke=parse_whole_number(request.field("may_revoke") or "0"),
        )
    except (BadInput, Refused) as error:
        return _render(request, people.get(request.session, person.name), error)
    has_stepped_down = person.name == request.session.actor.owner and not is_admin
    return redirect("/settings" if has_stepped_down else f"/settings/people/{person.name}", "person-changed")


@router.post("/settings/people/{target}/link")
def make_sign_in_link(request: PageRequest) -> Response:
    person = people.get(request.session, request.target)
    link = signing_in.create_link(request.session, person.name, get_service(request.http).url)
    return _render(request, person, link=link)


@router.get("/settings/people/{target}/disable")
def confirm_disabling(request: PageRequest) -> Response:
    return request.render("disable_person.html", person=people.get(request.session, request.target))


@router.post("/settings/people/{target}/disable")
def disable(request: PageRequest) -> Response:
    return redirect(f"/settings/people/{people.disable(request.session, request.target).name}", "person-disabled")


@router.post("/settings/people/{target}/enable")
def enable(request: PageRequest) -> Response:
    return redirect(f"/settings/people/{people.enable(request.session, request.target).name}", "person-enabled")


def _read_bounds(request: PageRequest) -> Rights:
    return Rights.from_keys({kind.key: _split_entries(kind, request.field(kind.key)) for kind in BOUNDED_KINDS})


def _split_entries(kind: PermissionKind, text: str) -> list[str]:
    """Split a box's text into entries. Commas part them too, except among paths and rules, which may hold one."""
    lines = [line.strip() for line in text.splitlines()]
    if kind.value_type in (ValueType.HOSTS, ValueType.PORTS):
        lines = [part for line in lines for part in ([line] if "/" in line else re.split(r"\s*,\s*", line))]
    return [line for line in lines if line]


def _render(
    request: PageRequest, person: Person | None, error: BadInput | Refused | None = None, link: str | None = None
) -> Response:
    """Render a person's page, or with no person the form that adds one. After an error it has what was typed."""
    if person and not error:
        values = {kind.key: "\n".join(person.bounds.get_entries(kind)) for kind in BOUNDED_KINDS}
        values |= {"role": "admin" if person.is_admin else "member", "processes": "on" * person.bounds.processes}
    else:
        values = {name: request.field(name) for name in ("name", "role", *(kind.key for kind in BOUNDED_KINDS))}
    return request.render(
        "person.html",
        to_http_status(error) if error else 200,
        person=person,
        typed=values,
        error=error,
        would_revoke=error.count if isinstance(error, people.WouldRevoke) else 0,
        warnings=people.get_socket_warnings(person) if person else None,
        link=link,
    )
