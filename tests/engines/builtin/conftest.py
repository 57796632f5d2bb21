"""Fixtures that run the built-in agent in this process."""

import os

import pytest

from tests.engines.builtin.agent import Agent
from tests.support.model_server import ModelServer


@pytest.fixture
def cancel_pipe():
    ends = os.pipe()
    yield ends
    for end in ends:
        os.close(end)


@pytest.fixture
def agent(tmp_path, cancel_pipe, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ModelServer() as server:
        yield Agent(tmp_path, server, cancel_pipe[0])
