"""Serves /healthz and /metrics."""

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

HEALTH_CACHE_SECONDS = 1.0
"""How long the result of a health check is reused."""
HEALTH_TIMEOUT_SECONDS = 3.0
"""How long a health check may take before the store is reported as down."""


class Monitoring:
    """The ASGI application for /healthz, which is open to anyone, and /metrics, which needs a token."""

    def __init__(self, service: Service, *, scheduling: bool) -> None:
        self._service = service
        self._scheduling = scheduling
        self._check: asyncio.Task[str | None] | None = None
        self._checked_at = -math.inf
        self._finished_runs = metrics.FinishedRunCounter()
        # Each endpoint has one thread of its own, so that neither waits behind other requests, nor holds them up.
        self._health_limiter, self._metrics_limiter = anyio.CapacityLimiter(1), anyio.CapacityLimiter(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] not in ("GET", "HEAD"):
            response = wrong_method_response(("GET", "HEAD"))
        else:
            response = await (
                self._answer_health() if scope["path"] == "/healthz" else self._answer_metrics(Request(scope))
            )
        await response(scope, receive, send)

    async def _answer_health(self) -> Response:
        """Answer /healthz. Since anyone may ask, all requests share one check a second."""
        if self._check is None or (self._check.done() and time.monotonic() - self._checked_at >= HEALTH_CACHE_SECONDS):
            self._check, self._checked_at = asyncio.create_task(self._check_scheduler()), time.monotonic()
        if not self._check.done():
            await asyncio.wait(
                [self._check], timeout=max(0, self._checked_at + HEALTH_TIMEOUT_SECONDS - time.monotonic())
            )
        health = self._check.result() if self._check.done() else None
        scheduler = health if self._scheduling or health in ("ok", "late", "disk-full") else "off"
        body = {"store": "ok" if health else "down", "scheduler": scheduler or "unknown"}
        return JSONResponse(body, 503 if {"down", "draining", "disk-full"} & set(body.values()) else 200)

    async def _check_scheduler(self) -> str | None:
        store, home = self._service.store, self._service.home
        return await anyio.to_thread.run_sync(metrics.check_scheduler_health, store, home, limiter=self._health_limiter)

    async def _answer_metrics(self, request: Request) -> Response:
        try:
            session = await anyio.to_thread.run_sync(self._service.bearer_session, request)
            text = await anyio.to_thread.run_sync(self._render_metrics, session, limiter=self._metrics_limiter)
        except RemitError as error:
            return error_response(error)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _render_metrics(self, session: Session) -> bytes:
        return generate_latest(_Collector(metrics.measure(session, self._finished_runs, self._service.config())))


@dataclass(frozen=True)
class _Collector:
    """Presents Remit's metrics as a collector, which is what prometheus_client formats."""

    families: list[metrics.MetricFamily]

    def collect(self) -> Iterator[Metric]:
        for measured in self.families:
            name = f"remit_{measured.name}"
            family = Metric(
                name.removesuffix("_total"), measured.help, "counter" if name.endswith("_total") else "gauge"
            )
            for label_value, value in measured.values.items():
                family.add_sample(name, {measured.label: str(label_value)} if measured.label else {}, value)
            yield family
