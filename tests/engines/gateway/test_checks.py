import json
import socket
import subprocess
import sys

import pytest

from remit.engines.gateway import limits
from remit.model.loose_json import MOST_VALUES
from remit.model.outcome import Usage
from tests.engines.gateway.listener import KEY, PATHS, eventually, every_api

FUNCTION = {"type": "function", "name": "shell", "parameters": {"properties": {"url": {"format": "uri"}}}}
ADDRESS = "https://example.invalid/cat.png"


def status_of(error):
    return getattr(error.value, "status_code", None) or error.value.code


@every_api
def test_the_provider_gets_the_real_key_and_nothing_that_the_agent_sent_in_its_place(server, open_listener, api):
    listener = open_listener(api)
    listener.ask()
    smuggled = dict.fromkeys(("x-api-key", "cookie", "openai-project", "x-goog-user-project", "host"), "other")
    listener.post(path=f"{PATHS[api]}?key=other&beta=true", headers=smuggled | {"anthropic-beta": "a,b"})
    for request in server.requests:
        assert request.key == KEY
        assert listener.gateway.key not in str(request) and "other" not in str(request)
    assert server.requests[1].path == f"{PATHS[api]}?beta=true"
    assert server.requests[1].headers["anthropic-beta"] == "a,b"


def test_google_s_key_may_be_in_the_query(open_listener):
    listener = open_listener("google")
    assert listener.post(path=f"{PATHS['google']}?key={listener.gateway.key}", headers={"authorization": ""})[0] == 200


def test_a_server_that_needs_no_key_is_sent_none(server, open_listener):
    open_listener(key=None, key_variable=None).ask()
    assert server.requests[0].key == ""


@every_api
def test_another_attempt_s_key_is_refused(server, open_listener, api):
    with pytest.raises(Exception, match="this attempt's key") as error:
        open_listener(api).ask(key=open_listener(api).gateway.key)
    assert (status_of(error), server.requests) == (401, [])


@every_api
def test_only_the_granted_models_are_reached(server, open_listener, api):
    listener = open_listener(api, helpers=("tiny",))
    listener.ask(model="tiny")
    with pytest.raises(Exception, match="model large is not granted, only small, tiny") as error:
        listener.ask(model="large", stream=True)
    assert (status_of(error), [request.model for request in server.requests]) == (403, ["tiny"])
    assert (len(listener.gateway.notes), listener.gateway.failure) == (1, None)


def test_no_other_model_comes_in_by_a_second_key_or_a_fallback(server, open_listener):
    listener = open_listener()
    assert listener.post(b'{"model": "small", "model": "large"}')[0] == 403
    assert listener.post({"model": ["small"]})[0] == 403
    listener.post(
        b'{"model": "large", "model": "small", "Model": "large", "models": ["large"], "fallbacks": ["large"]}'
    )
    (request,) = server.requests
    assert (request.body, request.headers["content-length"]) == ({"model": "small"}, "17")


@pytest.mark.parametrize(
    ("api", "method", "path"),
    [
        ("anthropic", "POST", "/v1/messages/batches"),
        ("anthropic", "POST", "/v1/messages/../files"),
        ("anthropic", "POST", "/v1/chat/completions"),
        ("anthropic", "GET", "/v1/organizations/api_keys"),
        ("openai-chat", "GET", "/v1/chat/completions"),
        ("openai-chat", "POST", "/v1/fine_tuning/jobs"),
        ("openai-chat", "POST", "//v1/chat/completions"),
        ("openai-responses", "GET", "/v1/responses/resp_1"),
        ("openai-responses", "DELETE", "/v1/models/small"),
        ("openai-responses", "POST", "/v1/responses%2F..%2Ffiles"),
        ("google", "POST", "/v1beta/models/small:batchGenerateContent"),
        ("google", "POST", "/v1beta/models/small/../large:generateContent"),
        ("google", "POST", "/v1beta/models/large:generateContent%3F/small:generateContent"),
        ("google", "POST", "/v1beta/cachedContents"),
    ],
)
def test_other_routes_are_refused(server, open_listener, api, method, path):
    listener = open_listener(api)
    connections = len(server.connections)
    status, said = listener.post(method=method, path=path)
    assert status in (403, 404) and "Remit refused" in said
    assert (len(server.connections), len(listener.gateway.notes)) == (connections, 1)


@every_api
def test_the_list_of_models_is_the_grant_s(open_listener, api):
    with open_listener(api, helpers=("tiny",)).sdk() as sdk:
        names = [getattr(model, "id", None) or model.name.removeprefix("models/") for model in sdk.models.list()]
    assert names == ["small", "tiny"]


def test_counting_tokens_is_free(server, open_listener):
    listeners = [open_listener(api) for api in ("anthropic", "openai-responses", "google")]
    anthropic, openai, google = (listener.sdk() for listener in listeners)
    assert anthropic.messages.count_tokens(model="small", messages=[]).input_tokens == 100
    assert openai.responses.input_tokens.count(model="small", input="Hello").input_tokens == 100
    assert google.models.count_tokens(model="small", contents="Hello").total_tokens == 100
    assert [listener.gateway.total for listener in listeners] == [Usage(cost=None)] * 3


@pytest.mark.parametrize(
    ("api", "own", "providers"),
    [
        ("anthropic", {"name": "shell"}, [{"type": "web_fetch_20250910"}, {"type": "advisor_20260301"}]),
        ("openai-chat", FUNCTION, [{"type": "browser_search"}]),
        ("openai-responses", FUNCTION, [{"type": "mcp"}, {"type": "shell", "environment": {"type": "container_auto"}}]),
        ("google", {"functionDeclarations": [FUNCTION]}, [{"google_search": {}, "urlContext": {}}]),
    ],
)
def test_the_provider_s_own_tools_are_withheld(server, open_listener, api, own, providers):
    listener = open_listener(api)
    assert listener.post({"tools": providers})[0] == 400
    assert listener.post({"tools": [*providers, own]})[0] == 200
    assert [request.body["tools"] for request in server.requests] == [[own]]
    assert "withheld" in listener.gateway.notes[0]


def test_a_granted_search_brings_no_other_tool_of_the_provider_s_and_no_fetch(server, open_listener):
    listener, search = open_listener("anthropic", may_search=True), {"type": "web_search_20260318"}
    found = {"type": "web_search_tool_result", "content": [{"type": "web_search_result", "url": "https://a.test/"}]}
    body = {"tools": [search, {"type": "web_fetch_20250910"}], "messages": [{"content": [found]}]}
    assert listener.post(body)[0] == 200 and server.requests[0].body["tools"] == [search]
    image = {"type": "image", "source": {"type": "url", "url": "https://a.test/"}}
    assert listener.post({"messages": [{"content": [image]}]})[0] == 400
    assert open_listener("anthropic").post({"tools": [search]})[0] == 400


def test_tools_that_are_added_in_the_conversation_are_withheld_too(server, open_listener):
    added = {"type": "additional_tools", "tools": [{"type": "namespace", "tools": [FUNCTION, {"type": "web_search"}]}]}
    open_listener("openai-responses").post({"input": [added]})
    assert server.requests[0].body["input"][0]["tools"] == [{"type": "namespace", "tools": [FUNCTION]}]
    block = {"type": "tool_addition", "tool": {"definition": {"type": "web_search_20250305"}}}
    assert open_listener("anthropic").post({"messages": [{"content": [block]}]})[0] == 400


@pytest.mark.parametrize(
    ("api", "extra"),
    [
        ("anthropic", {"mcp_servers": [{"url": ADDRESS}], "container": "c", "speed": "fast"}),
        ("openai-chat", {"web_search_options": {"a": 1}, "n": 100, "plugins": [{"id": "web"}]}),
        ("openai-responses", {"service_tier": "priority"}),
        ("google", {"model": "models/large", "generation_config": {"candidate_count": 8}}),
    ],
)
def test_fields_that_reach_out_or_cost_more_are_left_out(server, open_listener, api, extra):
    listener = open_listener(api)
    assert listener.post(extra)[0] == 200
    assert server.requests[0].body in ({"model": "small", "stream": False}, {"generationConfig": {}})
    assert len(listener.gateway.notes) == len(extra)


@pytest.mark.parametrize(
    ("api", "body"),
    [
        (
            "anthropic",
            {"messages": [{"content": [{"type": "tool_result", "content": [{"source": {"url": ADDRESS}}]}]}]},
        ),
        ("anthropic", {"messages": [{"content": [{"type": "document", "source": {"file_id": "file_1"}}]}]}),
        ("anthropic", {"thread": {"type": "continue", "previous_message_id": "msg_1"}}),
        ("openai-chat", {"messages": [{"content": [{"image_url": {"url": ADDRESS}}]}]}),
        ("openai-chat", {"messages": [{"content": [{"file": {"file_data": ADDRESS}}]}]}),
        ("openai-responses", {"input": [{"content": [{"type": "input_file", "file_url": ADDRESS}]}]}),
        ("openai-responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}),
        ("openai-responses", {"previous_response_id": "resp_1"}),
        ("openai-responses", {"background": True}),
        ("google", {"contents": [{"parts": [{"file_data": {"file_uri": ADDRESS}}]}]}),
        ("google", {"cached_content": "cachedContents/1"}),
    ],
)
def test_the_provider_fetches_nothing_and_looks_nothing_up(server, open_listener, api, body):
    assert (open_listener(api).post(body)[0], server.requests) == (400, [])


@pytest.mark.parametrize(
    ("api", "body"),
    [
        (
            "anthropic",
            {"messages": [{"content": [{"type": "tool_use", "input": {"url": ADDRESS}}, {"text": ADDRESS}]}]},
        ),
        ("openai-chat", {"messages": [{"content": [{"image_url": {"url": "data:image/png;base64,AAAA"}}]}]}),
        ("openai-responses", {"input": [{"content": "Caf\u00e9 \ud83d"}], "tools": [FUNCTION]}),
        (
            "google",
            {"contents": [{"parts": [{"functionCall": {"id": "1", "args": {"file_id": "1", "url": ADDRESS}}}]}]},
        ),
    ],
)
def test_addresses_that_are_only_text_pass_unchanged(server, open_listener, api, body):
    assert open_listener(api).post(body)[0] == 200
    assert server.requests[0].body.items() >= body.items()


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"", {}, 400),
        (b"[]", {}, 400),
        (b"\xff\xfe{", {}, 400),
        (b"[" * 100_000, {}, 400),
        (b'{"model": "small", "tools": "all"}', {}, 400),
        (b"{}", {"content-encoding": "zstd"}, 415),
        (b"{}", {"x-long": "x" * 2 * limits.HEAD_BYTES}, 431),
        (b"{}," * MOST_VALUES, {}, 413),
        (b" " * (limits.BODY_BYTES + 1), {}, 413),
    ],
    ids=["empty", "list", "bytes", "deep", "tools", "compressed", "head", "values", "size"],
)
def test_a_bad_request_gets_an_error_and_the_next_is_served(server, open_listener, body, headers, status):
    listener = open_listener()
    assert (listener.post(body, headers=headers)[0], server.requests) == (status, [])
    assert listener.post()[0] == 200


def test_a_body_may_come_in_chunks_and_a_connection_serves_many_requests(server, open_listener):
    listener, connections = open_listener(), len(server.connections)
    connection = listener.send(stream=True)
    connection.getresponse().read()
    for _ in range(2):
        pieces = iter([b'{"model": ', b'"small"}'])
        connection.request("POST", PATHS["openai-chat"], pieces, {"x-api-key": listener.gateway.key})
        assert json.load(connection.getresponse())["usage"]["prompt_tokens"] == 100
    assert len(server.connections) == connections + 1


def test_connections_and_notes_are_bounded(open_listener):
    listener = open_listener()
    for number in range(limits.NOTES + 5):
        listener.post({"model": f"{number}\x1b[2J\n" + "x" * 1000})
    assert len(listener.gateway.notes) == limits.NOTES + 1
    assert all(note.isprintable() and len(note) <= limits.NOTE_CHARS for note in listener.gateway.notes)

    gateway = open_listener().gateway
    pairs = [socket.socketpair() for _ in range(limits.CONNECTIONS + 1)]
    for ours, _ in pairs:
        gateway.serve(ours)
    pairs[-1][1].sendall(b"GET / HTTP/1.1\r\nHost: here\r\n\r\n")
    pairs[0][1].close()
    assert pairs[-1][1].recv(12) == b"HTTP/1.1 401", "the one past the limit has waited its turn"
    for _, theirs in pairs:
        theirs.close()
    eventually(lambda: all(ours.fileno() < 0 for ours, _ in pairs))


def test_importing_it_loads_nothing_slow():
    slow = {"pydantic", "pydantic_ai", "httpx2", "genai_prices", "anthropic", "openai"}
    script = f"import sys, remit.engines.gateway; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
