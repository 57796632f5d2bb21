"""Assembles the REST API as a FastAPI application."""

from collections import Counter
from importlib.metadata import version

from fastapi import FastAPI

from remit.api import errors, hooks, openapi, reference
from remit.api.routes import (
    channels,
    events,
    files,
    grants,
    learning,
    pairings,
    people,
    proposals,
    records,
    runs,
    secrets,
    system,
    tasks,
    trials,
)

_ROUTE_MODULES = (
    tasks,
    grants,
    learning,
    runs,
    trials,
    files,
    records,
    channels,
    pairings,
    proposals,
    events,
    hooks,
    secrets,
    people,
    system,
    reference,
)


def build() -> FastAPI:
    app = FastAPI(
        title="Remit",
        version=version("remit"),
        description=openapi.INTRODUCTION,
        openapi_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # Off, or environment variables meant for another program would make FastAPI export its requests.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    for module in _ROUTE_MODULES:
        app.include_router(module.router)
    app.state.streams = Counter()  # how many each owner has open
    errors.install_handlers(app)
    return app
