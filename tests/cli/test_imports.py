"""The everyday commands do not load what only other commands need."""

import subprocess
import sys

import pytest

NEVER = {
    *("alembic", "anyio", "apprise", "cryptography", "httpx2", "jinja2", "markdown_it", "mcp", "psycopg"),
    *("pydantic_ai", "slack_sdk", "starlette", "telegram", "remit.importers", "remit.control.approval.review"),
}


@pytest.mark.sqlite
def test_the_everyday_commands_load_only_what_they_use(remit):
    remit.approved(enable=True, shell="true", schedule="daily at 3:00")
    for arguments, unused in (
        (["list"], {"pydantic", "remit.scheduler", "remit.manifest"}),
        (["run", "job"], {"ruamel.yaml", "remit.manifest"}),
        (["why", "job"], {"remit.scheduler.loop", "remit.manifest"}),
        (["apply", remit.work / "remit.json"], {"remit.scheduler"}),
    ):
        command = [sys.executable, "-X", "importtime", "-m", "remit", *arguments]
        done = subprocess.run(command, env=remit.env, capture_output=True, text=True, check=True)
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "sqlalchemy" in loaded
        assert loaded & (NEVER | unused) == set(), arguments
