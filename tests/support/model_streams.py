"""A whole reply, as the server-sent events of its API. The first half of them holds some text, and no final usage."""

import json


def stream_of(request, whole):
    if request.api == "google":
        return [b"data: %b\r\n\r\n" % json.dumps(event).encode() for event in _google(whole)]
    if request.api == "openai-chat":
        return [*map(_event, _openai_chat(whole, request.wants_usage)), b"data: [DONE]\n\n"]
    if request.api == "anthropic":
        return list(map(_event, _anthropic(whole)))
    return [_event(event | {"sequence_number": number}) for number, event in enumerate(_openai_responses(whole))]


def error_event(api, body):
    if api == "openai-responses":
        return _event({"type": "response.failed", "response": {"id": "resp_failed", "status": "failed", **body}})
    return _event(body)


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


def _pieces(text):
    size = -(-len(text) // 4) or 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def _anthropic(whole):
    usage = dict(whole["usage"])
    closing = {"output_tokens": usage["output_tokens"]}
    if "server_tool_use" in usage:
        closing["server_tool_use"] = usage.pop("server_tool_use")
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": min(usage["output_tokens"], 1)}}
    yield {"type": "message_start", "message": whole | opening}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": each} for each in _pieces(block["text"])]
        elif block["type"] == "web_search_tool_result":
            empty, deltas = {}, []
        else:
            pieces = _pieces(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": each} for each in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": closing}
    yield {"type": "message_stop"}


def _openai_chat(whole, wants_usage):
    (choice,) = whole["choices"]
    base = {name: whole[name] for name in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"content": each} for each in _pieces(choice["message"]["content"] or "")]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        pieces = _pieces(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": each}}]} for each in pieces]
    yield from (base | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas)
    yield base | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if wants_usage and "usage" in whole:
        yield base | {"choices": [], "usage": whole["usage"]}


def _openai_responses(whole):
    yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        if item["type"] == "message":
            (part,), at = item["content"], at | {"content_index": 0}
            yield {"type": "response.content_part.added", "part": part | {"text": ""}, **at}
            for each in _pieces(part["text"]):
                yield {"type": "response.output_text.delta", "delta": each, "logprobs": [], **at}
            yield {"type": "response.output_text.done", "text": part["text"], "logprobs": [], **at}
            yield {"type": "response.content_part.done", "part": part, **at}
        elif item["type"] == "function_call":
            for each in _pieces(item["arguments"]):
                yield {"type": "response.function_call_arguments.delta", "delta": each, **at}
            yield {"type": "response.function_call_arguments.done", "arguments": item["arguments"], **at}
        yield {"type": "response.output_item.done", "output_index": index, "item": item | {"status": "completed"}}
    yield {"type": f"response.{whole['status']}", "response": whole}


def _google(whole):
    (candidate,) = whole["candidates"]
    parts = []
    for part in candidate["content"]["parts"]:
        parts += [{"text": each} for each in _pieces(part["text"])] if "text" in part else [part]
    early = {"responseId": whole["responseId"]}
    if usage := whole.get("usageMetadata"):
        early["usageMetadata"] = dict.fromkeys(("promptTokenCount", "totalTokenCount"), usage["promptTokenCount"])
    yield from (early | {"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts)
    yield whole | {"candidates": [candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}]}
