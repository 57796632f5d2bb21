"""A gateway behind a loopback port, and the providers' own SDKs as its clients."""

import http.client
import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace

import pytest

from remit.engines.gateway import Gateway, base_path
from remit.model.definition import Budget
from remit.model.outcome import Usage
from remit.model.request import Endpoint
from tests.support.model_server import APIS

KEY = "sk-real-Zq81xWv47LmNp02RtYb65Kd"
PATHS = {
    "anthropic": "/v1/messages",
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "google": "/v1beta/models/small:generateContent",
}
every_api = pytest.mark.parametrize("api", APIS)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class GatewayListener:
    """A model gateway that listens on a loopback port, with ways to send requests to it."""

    def __init__(
        self,
        server,
        api,
        *,
        budget=None,
        earlier=None,
        helpers=(),
        fallbacks=(),
        seconds=0,
        may_search=False,
        **endpoint,
    ):
        self.api = api
        self.endpoint = replace(Endpoint("scripted", api, "small", server.url(api), "SOME_KEY", KEY), **endpoint)
        self.totals = []
        self.gateway = Gateway(
            self.endpoint,
            budget or Budget(),
            earlier or Usage(),
            helpers,
            self.totals.append,
            may_search=may_search,
            fallbacks=fallbacks,
            time_left=lambda: seconds,
        )
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with self._listener, suppress(OSError):
            while True:
                self.gateway.serve(self._listener.accept()[0])

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self.gateway.close()

    def sdk(self, key=None):
        key, url = key or self.gateway.key, f"http://127.0.0.1:{self.port}{base_path(self.api)}"
        if self.api == "google":
            from google import genai

            return genai.Client(api_key=key, vertexai=False, http_options={"base_url": url})
        if self.api == "anthropic":
            from anthropic import Anthropic

            return Anthropic(api_key=key, base_url=url, max_retries=0)
        from openai import OpenAI

        return OpenAI(api_key=key, base_url=url, max_retries=0)

    def ask(self, *, stream=False, model=None, key=None):
        return "".join(self.pieces(stream=stream, model=model, key=key))

    def pieces(self, *, stream=True, model=None, key=None):
        """The text of a reply, as the SDK hands it over."""
        model, said = model or self.endpoint.model, [{"role": "user", "content": "Hello"}]
        with self.sdk(key) as sdk:
            match self.api, stream:
                case "anthropic", False:
                    yield sdk.messages.create(model=model, messages=said, max_tokens=4000).content[0].text
                case "anthropic", True:
                    with sdk.messages.stream(model=model, messages=said, max_tokens=4000) as events:
                        yield from events.text_stream
                case "openai-chat", False:
                    yield sdk.chat.completions.create(model=model, messages=said).choices[0].message.content
                case "openai-chat", True:
                    with sdk.chat.completions.create(model=model, messages=said, stream=True) as chunks:
                        yield from filter(None, (each.delta.content for chunk in chunks for each in chunk.choices))
                case "openai-responses", False:
                    yield sdk.responses.create(model=model, input=said).output_text
                case "openai-responses", True:
                    with sdk.responses.stream(model=model, input=said) as events:
                        yield from (event.delta for event in events if event.type == "response.output_text.delta")
                case "google", False:
                    yield sdk.models.generate_content(model=model, contents="Hello").text
                case "google", True:
                    chunks = sdk.models.generate_content_stream(model=model, contents="Hello")
                    yield from filter(None, (chunk.text for chunk in chunks))

    def send(self, body=None, *, path=None, method="POST", headers=None, stream=False):
        """Start a request without an SDK. A `body` that is a dict is added to the least that will do."""
        path = path or PATHS[self.api]
        if stream and self.api == "google":
            path = path.replace(":generateContent", ":streamGenerateContent?alt=sse")
        if not isinstance(body, bytes):
            least = {} if self.api == "google" else {"model": self.endpoint.model, "stream": stream}
            body = json.dumps(least | (body or {})).encode()
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(method, path, body, {"authorization": f"Bearer {self.gateway.key}"} | (headers or {}))
        return connection

    def post(self, body=None, **options):
        """The status, and all that came after it."""
        connection = self.send(body, **options)
        try:
            response = connection.getresponse()
            return response.status, f"{response.headers}{response.read().decode()}"
        finally:
            connection.close()
