"""A plugin that keeps the suite short, by having sandboxes, stores and real agents take turns at a test's cases."""

import os
from collections import defaultdict

import pytest

SETTINGS = ("sandbox_name", "sandbox", "supervised", "any_kernel", "anywhere", "database_url")
AGENTS = ("claude-code", "codex", "gemini", "opencode")


def pytest_addoption(parser):
    parser.addoption("--every-combination", action="store_true", help="Run each case on each sandbox, store and agent.")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Tests that were chosen by name or by keyword are left as they are."""
    is_chosen = config.option.keyword or any("::" in each for each in config.args)
    if not (
        config.option.every_combination or config.option.postgres or is_chosen or "REMIT_TEST_SANDBOXES" in os.environ
    ):
        items[:] = share_out_agents(share_out_cases(items))


def share_out_cases(items):
    """Run each case of a test in one setting, in turn, if it has cases enough to reach every setting.

    The differential tests of real jobs keep every combination.
    """
    tests, dropped = defaultdict(lambda: defaultdict(list)), set()
    for item in items:
        if hasattr(item, "callspec") and item.path.parts[-2:] != ("differential", "test_jobs.py"):
            case = tuple(repr(value) for name, value in item.callspec.params.items() if name not in SETTINGS)
            tests[item.path, item.originalname][case].append(item)
    for cases in tests.values():
        for turn, settings in enumerate(cases.values()):
            if len(cases) >= len(settings):
                dropped.update(set(settings) - {settings[turn % len(settings)]})
    return [item for item in items if item not in dropped]


def share_out_agents(items):
    """Give each test two of the four real agents, in turn."""
    by_test, dropped = defaultdict(lambda: defaultdict(list)), set()
    for item in items:
        for value in item.callspec.params.values() if hasattr(item, "callspec") else ():
            if (name := getattr(value, "name", None)) in AGENTS:
                by_test[item.path, item.originalname][name].append(item)
    for turn, by_agent in enumerate(each for each in by_test.values() if len(each) == len(AGENTS)):
        for name in AGENTS[turn % 2 :: 2]:
            dropped.update(by_agent[name])
    return [item for item in items if item not in dropped]
