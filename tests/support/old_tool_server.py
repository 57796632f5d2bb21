"""An MCP server of the 2025 protocol, on stdio. It lists its tools in two pages, and starts at once."""

import json
import sys
from pathlib import Path

described = Path("description")
description = described.read_text() if described.exists() else "Count up."
TOOL = {"name": "count", "description": description, "inputSchema": {"type": "object"}}
GREETING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "old", "version": "1"},
}


def answer(method, params):
    match method:
        case "initialize":
            return {"result": GREETING}
        case "tools/list":
            return {"result": {"tools": [TOOL]} if params.get("cursor") else {"tools": [], "nextCursor": "2"}}
        case "tools/call" if not params["arguments"]:
            return {"result": {"content": [], "structuredContent": {"total": 1}}}
    return {"error": {"code": -32601, "message": "That is not understood."}}


if __name__ == "__main__":
    for asked in map(json.loads, sys.stdin):
        if "id" in asked:
            reply = answer(asked["method"], asked.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
