import inspect

import pytest

from remit.config import Config
from remit.model.definition import AgentWork
from remit.model.engines import CODING_AGENT, NAMED_ENGINES, REMOTE_AGENTS, SHELL


def parameter_count(function):
    return len(inspect.signature(function.load()).parameters)


@pytest.mark.parametrize("engine", [SHELL, CODING_AGENT, *NAMED_ENGINES.values()], ids=lambda engine: engine.name)
def test_each_engine_names_a_function_that_takes_a_request_and_a_context(engine):
    assert parameter_count(engine.run) == 2


@pytest.mark.parametrize("name", REMOTE_AGENTS)
def test_each_remote_agent_has_its_hooks_and_a_section_of_the_config(name):
    remote = NAMED_ENGINES[name].remote
    hooks = (remote.restrict_keys, remote.review_policies, remote.review_warnings, remote.doctor_check)
    assert [parameter_count(hook) for hook in hooks] == [3, 1, 1, 2]
    assert Config().endpoint_for(AgentWork("Look", "", name)).provider == name
