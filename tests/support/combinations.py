"""A plugin that keeps the suite short, by having sandboxes, stores and real agents take turns at a test's cases."""

import os
from collections import Counter, defaultdict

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

    The differential tests keep every combination.
    """
    tests, dropped = defaultdict(lambda: defaultdict(list)), set()
    for item in items:
        if hasattr(item, "callspec") and item.path.parent.name != "differential":
            case = tuple(repr(value) for name, value in item.callspec.params.items() if name not in SETTINGS)
            tests[item.path, item.originalname][case].append(item)
    for cases in tests.values():
        for turn, settings in enumerate(cases.values()):
            if len(cases) >= len(settings):
                dropped.update(set(settings) - {settings[turn % len(settings)]})
    return [item for item in items if item not in dropped]


def share_out_agents(items):
    """Give each test of a file two of the four real agents, in turn. A file's only such test keeps all four."""
    by_test, dropped = defaultdict(lambda: defaultdict(list)), set()
    for item in items:
        for value in item.callspec.params.values() if hasattr(item, "callspec") else ():
            if (name := getattr(value, "name", None)) in AGENTS:
                by_test[item.path, item.originalname][name].append(item)
    crossed = {test: by_agent for test, by_agent in by_test.items() if len(by_agent) == len(AGENTS)}
    in_file, turns = Counter(path for path, _ in crossed), Counter()
    for (path, _), by_agent in crossed.items():
        turns[path] += 1
        for name in AGENTS[turns[path] % 2 :: 2] if in_file[path] > 1 else ():
            dropped.update(by_agent[name])
    return [item for item in items if item not in dropped]
