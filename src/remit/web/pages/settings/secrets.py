"""The secrets in the settings."""

from typing import Any

from starlette.responses import Response

from remit.control import secrets
from remit.web.page_request import PageRequest, redirect
from remit.web.pages.settings.page import form_route, router, section


@section("secrets", 50)
def load(request: PageRequest) -> dict[str, Any]:
    return {"secrets": secrets.list_secrets(request.session)}


@form_route("/settings/secrets", "secrets")
def set_secret(request: PageRequest) -> Response:
    secrets.put(request.session, request.field("secret").strip(), request.field("value").removesuffix("\n"))
    return redirect("/settings", "secret-set")


@router.get("/settings/secrets/{target}/delete")
def confirm_delete_secret(request: PageRequest) -> Response:
    return request.render("delete_secret.html", entry=secrets.find(request.session, request.target))


@form_route("/settings/secrets/{target}/delete", "secrets")
def delete_secret(request: PageRequest) -> Response:
    secrets.delete(request.session, request.target)
    return redirect("/settings", "secret-deleted")
