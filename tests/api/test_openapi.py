"""The OpenAPI document is true, and no input that it suggests, or forbids, breaks the server."""

import json
import os
import re
import subprocess
import sys

import pytest

from remit.api.reference import render_page
from remit.control.accounts import tokens
from remit.control.queries import inspect
from remit.http.rate_limits import Rate, RateLimiter
from tests.api.routes import routes
from tests.api.sample_data import furnish
from tests.support.served import member

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "0"))
"""For a long pass by hand, which is not seeded."""
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_the_reference_is_whole_and_loads_nothing(stranger):
    page = stranger.get("/docs")
    for route in set(routes()) - {"GET /docs", "GET /openapi.json"}:
        assert route.replace(" ", " /api/v1") in page.text
    assert set(re.findall(r'href="#?([^"]+)"', page.text)) - set(re.findall(r'id="([^"]+)"', page.text)) == {
        "openapi.json"
    }
    assert "<script" not in page.text and "src=" not in page.text
    assert page.headers["content-security-policy"].startswith("default-src 'none'; style-src 'sha256-")


def test_the_reference_escapes_what_it_shows(stranger):
    marked = re.sub(
        r'"(description|summary|title|default|\$ref|type)": "', r"\g<0><i>`<i>`", stranger.get("/openapi.json").text
    )
    assert "<i>" not in render_page(json.loads(marked))


def _operations(pattern, token, task=None):
    pinned = f'parameters = {{"path.task" = "{task}"}}\n' if task else ""
    return f"[[operations]]\ninclude-name-regex = '{pattern}'\nheaders = {{Authorization = 'Bearer {token}'}}\n{pinned}"


@pytest.mark.timeout(3600 if EXAMPLES else 180)
def test_schemathesis_finds_nothing(world, api, http):
    """No worker is there, sweeps are left out, and only tasks made here are ever approved."""
    ids = furnish(world) | {"name": "report.txt", "token": "own", "person": member(world).actor.owner}
    world.apply(**{name: {"shell": "true"} for name in ("draft", "to-rename")})
    http.service._requests = http.service._changes = RateLimiter(Rate(10**9, 1, "any number"))
    general = http.token("schedule.read", "schedule.write", "schedule.cancel", "run.start")
    approver = http.token("grant.approve")
    pinned = ", ".join(f'"path.{name}" = "{value}"' for name, value in ids.items() if name != "task")
    settings = [
        f"headers = {{Authorization = 'Bearer {general}'}}\nparameters = {{{pinned}}}",
        _operations("^POST .*/(grants|enable|revoke|webhook)$(?<!person}/enable)", approver, "job"),
        _operations("^(POST .*/(allow|reject|answer|reply|undo)|(PUT|DELETE) .*/secrets/.*)$", approver),
        _operations("/(tokens|people|halt)", http.token("admin")),
        _operations("^(GET .*/tasks/|POST .*/(runs|pause|resume|duplicate)$)", general, "job"),
        _operations("^POST .*/rename$", approver, "to-rename"),
        _operations("^PUT .*/tasks/", general, "draft"),
    ]
    (world.root / "schemathesis.toml").write_text("\n".join(settings))
    effort = [f"-n{EXAMPLES}", "--phases=coverage,fuzzing"] if EXAMPLES else ["-n4", "--phases=fuzzing", "--seed=1"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{http.url}/api/v1/openapi.json", *effort]
    options = [f"--checks={CHECKS}", "--exclude-path-regex=/(sweep|events)$", "--suppress-health-check=all"]
    done = subprocess.run([*command, *options], cwd=world.root, env={}, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert f"Tested: {len(routes()) - 4}" in done.stdout
    assert {each.status for each in tokens.list_tokens(world.session) if each.token.name in ("t1", "t2", "t3")} == {
        "live"
    }
    granted = [each.task for each in inspect.list_tasks(world.session, with_deleted=True) if each.task.grant]
    assert {task.name for task in granted} <= {"job", "child"}
