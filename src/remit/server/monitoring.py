"""/healthz and /metrics."""

import asyncio
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import anyio
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from remit.control.queries import metrics
from remit.control.session import Session
from remit.http.errors import error_response, wrong_method_response
from remit.http.service import Service
from remit.model.errors import RemitError

FRESH_SECONDS = 1.0
PATIENCE_SECONDS = 3.0


class Monitoring:
    def __init__(self, service: Service, *, scheduling: bool) -> None:
        self._service = service
        self._scheduling = scheduling
        self._look: asyncio.Task[str | None] | None = None
        self._looked_at = -math.inf
        self._finishes = metrics.Finishes()
        # Each has one thread of its own, so that neither waits behind other requests, nor holds them up.
        self._looking, self._measuring = anyio.CapacityLimiter(1), anyio.CapacityLimiter(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] not in ("GET", "HEAD"):
            response = wrong_method_response(("GET", "HEAD"))
        else:
            response = await (self._health() if scope["path"] == "/healthz" else self._metrics(Request(scope)))
        await response(scope, receive, send)

    async def _health(self) -> Response:
        """Anyone may ask, so all who ask share one look a second."""
        if self._look is None or (self._look.done() and time.monotonic() - self._looked_at >= FRESH_SECONDS):
            self._look, self._looked_at = asyncio.create_task(self._look_at_scheduler()), time.monotonic()
        if not self._look.done():
            await asyncio.wait([self._look], timeout=max(0, self._looked_at + PATIENCE_SECONDS - time.monotonic()))
        found = self._look.result() if self._look.done() else None
        scheduler = found if self._scheduling or found in ("ok", "late", "disk-full") else "off"
        body = {"store": "ok" if found else "down", "scheduler": scheduler or "unknown"}
        return JSONResponse(body, 503 if {"down", "draining", "disk-full"} & set(body.values()) else 200)

    async def _look_at_scheduler(self) -> str | None:
        store, home = self._service.store, self._service.home
        return await anyio.to_thread.run_sync(metrics.scheduler_health, store, home, limiter=self._looking)

    async def _metrics(self, request: Request) -> Response:
        try:
            session = await anyio.to_thread.run_sync(self._service.bearer_session, request)
            text = await anyio.to_thread.run_sync(self._exposition, session, limiter=self._measuring)
        except RemitError as error:
            return error_response(error)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _exposition(self, session: Session) -> bytes:
        return generate_latest(_Collected(metrics.measure(session, self._finishes, self._service.config())))


@dataclass(frozen=True)
class _Collected:
    figures: list[metrics.Figure]

    def collect(self) -> Iterator[Metric]:
        for figure in self.figures:
            name = f"remit_{figure.name}"
            family = Metric(name.removesuffix("_total"), figure.help, "counter" if name.endswith("_total") else "gauge")
            for word, value in figure.values.items():
                family.add_sample(name, {figure.label: str(word)} if figure.label else {}, value)
            yield family
