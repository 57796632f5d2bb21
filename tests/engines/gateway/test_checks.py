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
def test_the_provider_gets_the_real_key_and_nothing_that_the_agent_sent_in_its_place(server, open_door, api):
    door = open_door(api)
    door.ask()
    smuggled = dict.fromkeys(("x-api-key", "cookie", "openai-project", "x-goog-user-project", "host"), "other")
    door.post(path=f"{PATHS[api]}?key=other&beta=true", headers=smuggled | {"anthropic-beta": "a,b"})
    for request in server.requests:
        assert request.key == KEY
        assert door.gateway.key not in str(request) and "other" not in str(request)
    assert server.requests[1].path == f"{PATHS[api]}?beta=true"
    assert server.requests[1].headers["anthropic-beta"] == "a,b"


def test_google_s_key_may_be_in_the_query(open_door):
    door = open_door("google")
    assert door.post(path=f"{PATHS['google']}?key={door.gateway.key}", headers={"authorization": ""})[0] == 200


def test_a_server_that_needs_no_key_is_sent_none(server, open_door):
    open_door(key=None, key_variable=None).ask()
    assert server.requests[0].key == ""


@every_api
def test_another_attempt_s_key_is_refused(server, open_door, api):
    with pytest.raises(Exception, match="this attempt's key") as error:
        open_door(api).ask(key=open_door(api).gateway.key)
    assert (status_of(error), server.requests) == (401, [])


@every_api
def test_only_the_granted_models_are_reached(server, open_door, api):
    door = open_door(api, helpers=("tiny",))
    door.ask(model="tiny")
    with pytest.raises(Exception, match="model large is not granted, only small, tiny") as error:
        door.ask(model="large", stream=True)
    assert (status_of(error), [request.model for request in server.requests]) == (403, ["tiny"])
    assert (len(door.gateway.notes), door.gateway.failure) == (1, None)


def test_no_other_model_comes_in_by_a_second_key_or_a_fallback(server, open_door):
    door = open_door()
    assert door.post(b'{"model": "small", "model": "large"}')[0] == 403
    assert door.post({"model": ["small"]})[0] == 403
    door.post(b'{"model": "large", "model": "small", "Model": "large", "models": ["large"], "fallbacks": ["large"]}')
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
def test_other_routes_are_refused(server, open_door, api, method, path):
    door = open_door(api)
    connections = len(server.connections)
    status, said = door.post(method=method, path=path)
    assert status in (403, 404) and "Remit refused" in said
    assert (len(server.connections), len(door.gateway.notes)) == (connections, 1)


@every_api
def test_the_list_of_models_is_the_grant_s(open_door, api):
    with open_door(api, helpers=("tiny",)).sdk() as sdk:
        names = [getattr(model, "id", None) or model.name.removeprefix("models/") for model in sdk.models.list()]
    assert names == ["small", "tiny"]


def test_counting_tokens_is_free(server, open_door):
    doors = [open_door(api) for api in ("anthropic", "openai-responses", "google")]
    anthropic, openai, google = (door.sdk() for door in doors)
    assert anthropic.messages.count_tokens(model="small", messages=[]).input_tokens == 100
    assert openai.responses.input_tokens.count(model="small", input="Hello").input_tokens == 100
    assert google.models.count_tokens(model="small", contents="Hello").total_tokens == 100
    assert [door.gateway.total for door in doors] == [Usage(cost=None)] * 3


@pytest.mark.parametrize(
    ("api", "own", "providers"),
    [
        ("anthropic", {"name": "shell"}, [{"type": "web_fetch_20250910"}, {"type": "advisor_20260301"}]),
        ("openai-chat", FUNCTION, [{"type": "browser_search"}]),
        ("openai-responses", FUNCTION, [{"type": "mcp"}, {"type": "shell", "environment": {"type": "container_auto"}}]),
        ("google", {"functionDeclarations": [FUNCTION]}, [{"google_search": {}, "urlContext": {}}]),
    ],
)
def test_the_provider_s_own_tools_are_withheld(server, open_door, api, own, providers):
    door = open_door(api)
    assert door.post({"tools": providers})[0] == 400
    assert door.post({"tools": [*providers, own]})[0] == 200
    assert [request.body["tools"] for request in server.requests] == [[own]]
    assert "withheld" in door.gateway.notes[0]


def test_tools_that_are_added_in_the_conversation_are_withheld_too(server, open_door):
    added = {"type": "additional_tools", "tools": [{"type": "namespace", "tools": [FUNCTION, {"type": "web_search"}]}]}
    open_door("openai-responses").post({"input": [added]})
    assert server.requests[0].body["input"][0]["tools"] == [{"type": "namespace", "tools": [FUNCTION]}]
    block = {"type": "tool_addition", "tool": {"definition": {"type": "web_search_20250305"}}}
    assert open_door("anthropic").post({"messages": [{"content": [block]}]})[0] == 400


@pytest.mark.parametrize(
    ("api", "extra"),
    [
        ("anthropic", {"mcp_servers": [{"url": ADDRESS}], "container": "c", "speed": "fast"}),
        ("openai-chat", {"web_search_options": {"a": 1}, "n": 100, "plugins": [{"id": "web"}]}),
        ("openai-responses", {"service_tier": "priority"}),
        ("google", {"model": "models/large", "generation_config": {"candidate_count": 8}}),
    ],
)
def test_fields_that_reach_out_or_cost_more_are_left_out(server, open_door, api, extra):
    door = open_door(api)
    assert door.post(extra)[0] == 200
    assert server.requests[0].body in ({"model": "small", "stream": False}, {"generationConfig": {}})
    assert len(door.gateway.notes) == len(extra)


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
def test_the_provider_fetches_nothing_and_looks_nothing_up(server, open_door, api, body):
    assert (open_door(api).post(body)[0], server.requests) == (400, [])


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
def test_addresses_that_are_only_text_pass_unchanged(server, open_door, api, body):
    assert open_door(api).post(body)[0] == 200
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
def test_a_bad_request_gets_an_error_and_the_next_is_served(server, open_door, body, headers, status):
    door = open_door()
    assert (door.post(body, headers=headers)[0], server.requests) == (status, [])
    assert door.post()[0] == 200


def test_a_body_may_come_in_chunks_and_a_connection_serves_many_requests(server, open_door):
    door, connections = open_door(), len(server.connections)
    connection = door.send(stream=True)
    connection.getresponse().read()
    for _ in range(2):
        pieces = iter([b'{"model": ', b'"small"}'])
        connection.request("POST", PATHS["openai-chat"], pieces, {"x-api-key": door.gateway.key})
        assert json.load(connection.getresponse())["usage"]["prompt_tokens"] == 100
    assert len(server.connections) == connections + 1


def test_connections_and_notes_are_bounded(open_door):
    door = open_door()
    for number in range(limits.NOTES + 5):
        door.post({"model": f"{number}\x1b[2J\n" + "x" * 1000})
    assert len(door.gateway.notes) == limits.NOTES + 1
    assert all(note.isprintable() and len(note) <= limits.NOTE_CHARS for note in door.gateway.notes)

    gateway = open_door().gateway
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
