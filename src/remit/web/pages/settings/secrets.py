"""The secrets in the settings."""

from typing import Any

from starlette.responses import Response

from remit.control import secrets
from remit.http.errors import to_http_status
from remit.model.errors import Refused
from remit.web.page_request import PageRequest
from remit.web.pages.settings.page import form_route, render_settings, return_to_section, router, section


@section("secrets", 50)
def load(request: PageRequest) -> dict[str, Any]:
    return _describe(request, request.query("replace_secret") or (request.field("replace") and request.field("secret")))


def _describe(request: PageRequest, to_replace: str | None) -> dict[str, Any]:
    listed = secrets.list_secrets(request.session)
    return {
        "secrets": listed,
        "secret_to_replace": next((each for each in listed if each.secret.name == to_replace), None),
    }


@form_route("/settings/secrets", "secrets")
def set_secret(request: PageRequest) -> Response:
    name, may_replace = request.field("secret").strip(), bool(request.field("replace"))
    try:
        secrets.put(request.session, name, request.field("value").removesuffix("\n"), may_replace=may_replace)
    except Refused as error:
        if error.code != "secret-exists":
            raise
        fault = f"{error.message} To replace it, enter the new value again."
        return render_settings(request, to_http_status(error), errors={"secrets": fault}, **_describe(request, name))
    return return_to_section("secrets", "replaced" if may_replace else "set")


@router.get("/settings/secrets/{target}/delete")
def confirm_delete_secret(request: PageRequest) -> Response:
    return request.render("delete_secret.html", entry=secrets.find(request.session, request.target))


@form_route("/settings/secrets/{target}/delete", "secrets")
def delete_secret(request: PageRequest) -> Response:
    secrets.delete(request.session, request.target)
    return return_to_section("secrets", "deleted")
