"""Polling GitHub, on loopback: many tasks with nothing new, and one task with many new issues."""

import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.interfaces.timing import Cost, compare, measure, require
from benchmarks.interfaces.worlds import open_worlds
from remit.control import secrets
from remit.control.approval.approve import GrantTerms, approve, make_offers
from tests.support.github import GitHub
from tests.support.world import World

TASKS, ISSUES = 5, 5
"""In the small home."""
_REPOSITORY = "git init -qb main; git -c user.name=Bench -c user.email=bench@example.com commit -qm Start --allow-empty"


class _Watcher(NamedTuple):
    world: World
    github: GitHub
    scale: int


def rows(root: Path) -> list[str]:
    with open_worlds(root / "polling") as worlds, ExitStack() as stack:
        watchers = [_Watcher(world, stack.enter_context(GitHub(world.root / "shop")), scale) for world, scale in worlds]
        for watcher in watchers:
            _watch(watcher, 1)
        found = compare("GitHub, a poll that finds new issues", watchers, _poll_new_issues, rounds=1)
        for watcher in watchers:
            _watch(watcher, TASKS * watcher.scale, "issue.labeled")
        return found + compare("GitHub, many tasks' polls that find nothing", watchers, _poll)


def _watch(watcher: _Watcher, tasks: int, event: str = "issue.opened") -> None:
    world, github, _ = watcher
    if not github.folder.exists():
        github.folder.mkdir()
        subprocess.run(["sh", "-ec", _REPOSITORY], cwd=github.folder, check=True)
        world.configure(f'[github]\nurl = "{github.url}"')
        secrets.put(world.session, "GITHUB_TOKEN", github.token_of("anna"))
    task = {"repository": "github:acme/shop", "github": {"events": [event]}, "approval": "required", "shell": "true"}
    world.apply(**{f"{event[6:]}-{number}": task for number in range(tasks)})
    approve(world.session, make_offers(world.session, None, GrantTerms()), enable=True)
    world.minute()


def _poll(watcher: _Watcher) -> Cost:
    before = len(watcher.github.calls)
    cost = measure(watcher.world.minute)
    require(len(watcher.github.calls) > before, "GitHub was not asked")
    return cost


def _poll_new_issues(watcher: _Watcher) -> Cost:
    for number in range(count := ISSUES * watcher.scale):
        watcher.github.add_issue(f"Lid {number} leaks", "Since the last wash. " * 50)
    cost = _poll(watcher)
    require(len(runs := watcher.world.runs("opened-0")) == count, f"{len(runs)} runs for {count} issues")
    return cost
