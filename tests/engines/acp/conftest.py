"""Fixtures that run tasks on the scripted ACP agent, with a scripted model."""

import json
import shutil
from pathlib import Path
from textwrap import dedent

import pytest

from remit.control.queries import inspect
from remit.runfiles.transcript import drop_replaced_output
from tests.support.model_server import ModelServer

KEY = "dummy-0f1e2d3c4b5a69788796a5b4c3d2e1f0"


class Scripted:
    """Tasks for the scripted agent, which the config knows as `mine`."""

    def __init__(self, world, server):
        self.world, self.server = world, server
        self.program = shutil.copy(Path(__file__).with_name("scripted_agent.py"), world.work)
        self.configure()

    def configure(self, more="", command=None):
        self.world.home.config.write_text(self.server.provider("scripted", key_variable="SOME_KEY", price=(1, 2)))
        self.world.configure(f"""
            [agents.mine]
            command = {json.dumps(command or ["python3", "-I", self.program])}
            install = "pipx install mine"
            apis = ["openai-chat"]
            env = {{MODEL = "{{{{model}}}}", MODEL_URL = "{{{{url}}}}", MODEL_KEY = "{{{{key}}}}"}}
            {more}
        """)

    def task(self, script="finish()", env=None, **keys):
        variables = {"SCRIPT": dedent(script), **(env or {})}
        return {"prompt": "Tidy up.", "agent": "mine", "model": "scripted:small", "env": variables} | keys

    def approved(self, *script, **keys):
        return self.world.approved(confined=True, **self.task(*script, **keys))

    def ran(self, *script, **keys):
        self.approved(*script, **keys)
        return self.world.run()


def entries(world, run):
    reader = inspect.open_transcript(world.session, inspect.get_receipt(world.session, run["id"]).run)
    return list(drop_replaced_output(reader.read()))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("SOME_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ModelServer("Hello.") as served:
        yield served


@pytest.fixture
def agent(world, server):
    return Scripted(world, server)
