"""An MCP server made with the SDK. Run as a script it speaks on stdio; `over_http` serves it on loopback."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import anyio
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError


def build():
    server, counted = MCPServer("notes", log_level="CRITICAL"), []

    @server.tool(description="Count up.")
    def count(by: int = 1) -> str:
        counted.append(by)
        return f"total {sum(counted)}"

    @server.tool(name="odd/name.v2")
    def repeat(text: str | None, times: int = 1) -> str:
        return str(text) * times

    @server.tool()
    def environment() -> str:
        return "\n".join(f"{name}={value}" for name, value in os.environ.items())

    @server.tool()
    def picture() -> Image:
        return Image(data=b"\x89PNG", format="png")

    @server.tool()
    def fail() -> str:
        raise ToolError("The notebook is locked.")

    @server.tool()
    def stray() -> str:
        """Leave an orphan in a session of its own, and give its id."""
        script = "setsid sleep 600 </dev/null >/dev/null 2>&1 & echo $!"
        return subprocess.run(["sh", "-c", script], stdout=subprocess.PIPE, text=True).stdout.strip()

    @server.tool()
    async def hang(signal: str) -> str:
        Path(signal).touch()
        await anyio.sleep_forever()

    @server.tool()
    def crash() -> str:
        print("out of ink", os.environ.get("NOTES_TOKEN"), file=sys.stderr, flush=True)
        os._exit(1)

    return server


@contextmanager
def over_http(token):
    """Yields the uvicorn server, with a `url`. It takes only the bearer token that is then its `token`."""
    import uvicorn
    from starlette.responses import Response

    inner = build().streamable_http_app()

    async def app(scope, receive, send):
        is_let_in = scope["type"] != "http" or (b"authorization", f"Bearer {http.token}".encode()) in scope["headers"]
        await (inner if is_let_in else Response(status_code=401))(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        http = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        http.url, http.token = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", token
        http.thread = threading.Thread(target=http.run, args=([listener],), daemon=True)
        http.thread.start()
        try:
            yield http
        finally:
            http.should_exit = True
            http.thread.join()


if __name__ == "__main__":
    print("A greeting that is not JSON.", flush=True)
    build().run()
