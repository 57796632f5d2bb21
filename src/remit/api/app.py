"""The REST API, put together."""

from collections import Counter
from importlib.metadata import version

from fastapi import FastAPI

from remit.api import errors, hooks, openapi, reference
from remit.api.routes import events, files, grants, people, proposals, records, runs, secrets, system, tasks

_ROUTES = (tasks, grants, runs, files, records, proposals, events, hooks, secrets, people, system, reference)


def build() -> FastAPI:
    app = FastAPI(
        title="Remit",
        version=version("remit"),
        description=openapi.INTRODUCTION,
        openapi_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # Or variables meant for another program would have it send what is asked of it elsewhere.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    for module in _ROUTES:
        app.include_router(module.router)
    app.state.streams = Counter()  # how many each owner has open
    errors.install(app)
    return app
