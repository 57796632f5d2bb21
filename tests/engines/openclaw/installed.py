"""The real OpenClaw gateway on loopback, with a fresh home, an empty environment, dummy keys and a scripted model."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

TOKEN = "dummy-gateway-token-0123456789"
START_SECONDS = 180


@contextmanager
def real_gateway(installed, home, model_url, *, endpoint=True):
    """Gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    models = [{"id": name, "name": name, "contextWindow": 200_000, "maxTokens": 8_000} for name in ("usual", "other")]
    provider = {"baseUrl": model_url, "apiKey": "dummy", "api": "openai-completions", "models": models}
    for model in models:
        model["compat"] = {"supportsUsageInStreaming": True}
    config = {
        "gateway": {
            "mode": "local",
            "bind": "loopback",
            "port": port,
            "auth": {"mode": "token", "token": TOKEN},
            "http": {"endpoints": {"responses": {"enabled": endpoint}}},
        },
        "models": {"mode": "replace", "providers": {"scripted": provider}},
        "agents": {"defaults": {"model": {"primary": "scripted/usual"}, "heartbeat": {"every": "0m"}}},
        "plugins": {"enabled": False},
        "update": {"checkOnStart": False},
        "discovery": {"mdns": {"mode": "off"}},
    }
    (home / ".openclaw").mkdir(parents=True)
    (home / ".openclaw/openclaw.json").write_text(json.dumps(config))
    (home / "tmp").mkdir()
    environment = {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PATH": f"{installed}/node/bin:/usr/bin:/bin"}
    command = [installed / "node_modules/.bin/openclaw", "gateway", "run"]
    with (home / "log").open("wb") as log:
        process = subprocess.Popen(
            command, env=environment, cwd=home, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while b"[gateway] ready" not in (said := (home / "log").read_bytes()):
            assert process.poll() is None and time.monotonic() < deadline, said.decode()
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
