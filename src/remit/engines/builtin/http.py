"""The HTTP client that the providers' SDKs share, which knows whether a request ever got as far as the provider."""

from typing import Any

import httpx2
from pydantic_ai.models import create_async_httpx2_client

from remit.http_client import is_sending, probe_when_idle


class ProviderClient:
    def __init__(self) -> None:
        self.http = create_async_httpx2_client()
        self.http.event_hooks["request"].append(self._begin)
        self._has_begun = self._has_sent = False

    @property
    def never_connected(self) -> bool:
        """It has tried to send a request, and has had no connection to send it on."""
        return self._has_begun and not self._has_sent

    async def _begin(self, request: httpx2.Request) -> None:
        self._has_begun = True
        request.extensions["trace"] = self._trace

    async def _trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            probe_when_idle(details["return_value"].get_extra_info("socket"))
        self._has_sent |= is_sending(event, details)
