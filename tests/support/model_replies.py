"""A scripted reply or error, as the JSON of each API."""

FOUND = {"url": "https://news.test/ferries", "title": "Ferries resume"}
"""The page that every web search finds."""


def _anthropic(answer, calls, model, turn):
    content = []
    for index, query in enumerate(answer.searches):
        id, found = f"srvtoolu_{turn}_{index}", FOUND | {"type": "web_search_result", "encrypted_content": "c2VhbGVk"}
        content.append({"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": query}})
        content.append({"type": "web_search_tool_result", "tool_use_id": id, "content": [found]})
    content += [{"type": "text", "text": answer.text}] if answer.text else []
    content += [
        {"type": "tool_use", "id": id, "name": each.name, "input": each.arguments} for id, each in calls.items()
    ]
    given, made = answer.tokens or (0, 0)
    ending = "max_tokens" if answer.out_of_tokens else "tool_use" if calls else "end_turn"
    searches = {"web_search_requests": len(answer.searches), "web_fetch_requests": 0}
    return {
        "id": f"msg_{turn}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "pause_turn" if answer.is_paused else ending,
        "stop_sequence": None,
        "usage": {
            "input_tokens": given - answer.cached - answer.cache_written,
            "cache_creation_input_tokens": answer.cache_written,
            "cache_read_input_tokens": answer.cached,
            "output_tokens": made,
        }
        | ({"server_tool_use": searches} if answer.searches else {}),
    }


def _openai_chat(answer, calls, model, turn):
    message = {"role": "assistant", "content": answer.text or None}
    if calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": each.name, "arguments": each.json}}
            for id, each in calls.items()
        ]
    ending = "length" if answer.out_of_tokens else "tool_calls" if calls else "stop"
    body = {"id": f"chatcmpl-{turn}", "object": "chat.completion", "created": 1_800_000_000, "model": model}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": ending}]
    if answer.tokens:
        body["usage"] = {
            "prompt_tokens": answer.tokens[0],
            "prompt_tokens_details": {"cached_tokens": answer.cached, "cache_write_tokens": answer.cache_written},
            "completion_tokens": answer.tokens[1],
            "total_tokens": sum(answer.tokens),
        }
    if "/" in model:  # as OpenRouter names one
        body["provider"] = model.partition("/")[0]
    if answer.reasoning_details:
        message["reasoning_details"] = answer.reasoning_details
    if answer.charged is not None:
        body["usage"]["cost"] = answer.charged
    if answer.searches:  # as OpenRouter has them
        cited = FOUND | {"start_index": 0, "end_index": 1}
        message["annotations"] = [{"type": "url_citation", "url_citation": cited}]
        body["usage"]["server_tool_use_details"] = {"web_search_requests": len(answer.searches)}
    return body


def _openai_responses(answer, calls, model, turn):
    text = [{"type": "output_text", "text": answer.text, "annotations": []}]
    said = {"type": "message", "id": f"msg_{turn}", "role": "assistant", "status": "completed", "content": text}
    search = {"type": "search", "sources": [{"type": "url", "url": FOUND["url"]}]}
    output = [
        {
            "type": "web_search_call",
            "id": f"ws_{turn}_{index}",
            "status": "completed",
            "action": search | {"query": query},
        }
        for index, query in enumerate(answer.searches)
    ]
    output += [said] if answer.text else []
    output += [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": each.name, "arguments": each.json}
        | ({"namespace": each.namespace} if each.namespace else {})
        for id, each in calls.items()
    ]
    body = {"id": f"resp_{turn}", "object": "response", "created_at": 1_800_000_000, "model": model, "output": output}
    body |= {"status": "completed", "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    if answer.out_of_tokens:
        body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if answer.tokens:
        body["usage"] = {
            "input_tokens": answer.tokens[0],
            "input_tokens_details": {"cached_tokens": answer.cached, "cache_write_tokens": answer.cache_written},
            "output_tokens": answer.tokens[1],
            "output_tokens_details": {"reasoning_tokens": answer.thought},
            "total_tokens": sum(answer.tokens),
        }
    return body


def _google(answer, calls, _model, turn):
    parts = [{"text": answer.text}] if answer.text else []
    parts += [{"functionCall": {"id": id, "name": each.name, "args": each.arguments}} for id, each in calls.items()]
    ending = "MAX_TOKENS" if answer.out_of_tokens else "STOP"
    body = {
        "responseId": f"scripted-{turn}",
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": ending}],
    }
    if answer.searches:
        found = [{"web": {"uri": FOUND["url"], "title": FOUND["title"]}}]
        body["candidates"][0]["groundingMetadata"] = {"webSearchQueries": answer.searches, "groundingChunks": found}
    if answer.tokens:
        body["usageMetadata"] = {
            "promptTokenCount": answer.tokens[0],
            "cachedContentTokenCount": answer.cached,
            "candidatesTokenCount": answer.tokens[1] - answer.thought,
            "thoughtsTokenCount": answer.thought,
            "totalTokenCount": sum(answer.tokens),
        }
    return body


def _bedrock(answer, calls, _model, _turn):
    content = [{"text": answer.text}] if answer.text else []
    content += [
        {"toolUse": {"toolUseId": id, "name": each.name, "input": each.arguments}} for id, each in calls.items()
    ]
    given, made = answer.tokens or (0, 0)
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use" if calls else "end_turn",
        "metrics": {"latencyMs": 1},
        "usage": {
            "inputTokens": given - answer.cached - answer.cache_written,
            "cacheReadInputTokens": answer.cached,
            "cacheWriteInputTokens": answer.cache_written,
            "outputTokens": made,
            "totalTokens": given + made,
        },
    }


RENDERERS = {
    "bedrock": _bedrock,
    "anthropic": _anthropic,
    "openai-chat": _openai_chat,
    "openai-responses": _openai_responses,
    "google": _google,
}

_ERROR_NAMES = {  # Anthropic's type, and Google's status
    400: ("invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UNAUTHENTICATED"),
    402: ("billing_error", "FAILED_PRECONDITION"),
    403: ("permission_error", "PERMISSION_DENIED"),
    404: ("not_found_error", "NOT_FOUND"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
    503: ("overloaded_error", "UNAVAILABLE"),
    529: ("overloaded_error", "UNAVAILABLE"),
}


def error_body(api, error):
    kind, status = _ERROR_NAMES.get(error.status, ("api_error", "INTERNAL"))
    if api == "anthropic":
        return {"type": "error", "error": {"type": error.code or kind, "message": error.message}}
    if api == "google":
        delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": error.retry_delay}
        details = {"details": [delay]} if error.retry_delay else {}
        return {"error": {"code": error.status, "status": error.code or status, "message": error.message, **details}}
    if api == "bedrock":
        return {"message": error.message}
    return {"error": {"type": error.code or kind, "code": error.code, "message": error.message, "param": None}}
