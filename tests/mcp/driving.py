"""The tools in this process, and the official MCP client over either transport."""

import json
import os
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from remit.control.model_tools import dispatch
from remit.control.model_tools.apply_change import Question
from remit.control.queries import inspect
from tests.support.cli import PROGRAM

VERSIONS = {"2026-07-28": "auto", "2025-11-25": "legacy"}
YES = types.ElicitResult(action="accept", content={"confirm": True})


def target(world, name="job"):
    task = inspect.get_task(world.session, name).task
    return {"schedule_id": task.id, "expected_revision": task.revision.number}


def use(session, tool, /, yes=None, **arguments):
    """With `yes` as the person's answer, or with nobody to ask."""
    session = dispatch.make_model_session(session, "MCP")
    found = dispatch.call_tool(session, f"schedule_{tool}", arguments, can_ask=yes is not None)
    return dispatch.answer_question(session, found, yes=yes) if isinstance(found, Question) else found


class Person:
    """A scripted user, who gives one answer to every question that a tool asks."""

    def __init__(self, answer=YES):
        self.answer, self.asked = answer, []

    async def __call__(self, context, params):
        self.asked.append(params.message)
        return self.answer() if callable(self.answer) else self.answer


@asynccontextmanager
async def over_http(http, token, version="2026-07-28", person=None):
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as line:
        transport = streamable_http_client(f"{http.url}/mcp", http_client=line)
        async with Client(transport, mode=VERSIONS[version], elicitation_callback=person, cache=None) as client:
            yield client


def over_stdio(world, *options, version="2026-07-28", person=None, **env):
    env |= {"REMIT_HOME": str(world.home.root), "HOME": os.environ["HOME"], "TZ": "UTC"}
    program = StdioServerParameters(command=PROGRAM, args=["mcp", *options], env=env, cwd=world.work)
    return Client(program, mode=VERSIONS[version], elicitation_callback=person, cache=None)


async def called(client, tool, **arguments):
    """The structured result, which the client has checked against the tool's schema, or the error."""
    result = await client.call_tool(f"schedule_{tool}", arguments)
    said = json.loads(result.content[0].text)
    assert result.structured_content == (None if result.is_error else said)
    return said


async def names(client):
    return [tool.name.removeprefix("schedule_") for tool in (await client.list_tools()).tools]
