"""MCP tools and a repository's equipment, with the scripted agent."""

import json
import sys

from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from tests.engines.acp.conftest import entries
from tests.manifest.test_skills import SKILL, write
from tests.support import old_tool_server

USE_TOOLS = """
listed = [each["name"] for each in mcp("tools/list")["result"]["tools"]]
skill = mcp("tools/call", name="read_skill", arguments={"name": "report"})["result"]["content"][0]["text"]
finish([listed, tool("notes__count"), tool("notes.count", by=2), skill])
"""
LOOK = """
import pathlib
home = pathlib.Path(os.environ["OWN_HOME"])
finish({str(path.relative_to(home)): path.read_text() for path in home.rglob("*.*")})
"""


def test_an_agent_with_no_folder_for_skills_gets_them_as_a_tool_beside_its_granted_ones(agent, world):
    write(world.root / "report", {"SKILL.md": SKILL})
    world.configure(f"[servers.notes]\ncommand = {json.dumps([sys.executable, old_tool_server.__file__])}")
    run = agent.ran(USE_TOOLS, skills=str(world.root / "report"), permissions={"tools": ["notes.count"]})
    listed, counted, failed, skill = json.loads(run["summary"])
    assert (listed, counted, skill) == (["finish", "read_skill", "notes__count"], '{"total": 1}', SKILL)
    assert [each.text for each in entries(world, run) if each.kind == "tool_error"] == [failed]


def test_remit_copies_for_an_agent_only_what_the_run_could_read_and_says_what_it_left(agent, world):
    agent.configure("""
        equipment.subagents = {in_home = "helpers", in_workspace = [".mine/helpers"]}
        equipment.instructions = {in_home = "rules/all.md", in_workspace = ["RULES.md"]}
    """)
    config = world.home.config
    config.write_text(config.read_text().replace("env = {MODEL ", 'env = {OWN_HOME = "{{home}}", MODEL '))
    write(world.root, {"private.md": "Not granted."})
    write(world.work, {".git/HEAD": "", "RULES.md": "Top.", "part/RULES.md": "Part.", "part/kept.md": "Linked."})
    helpers = world.work / "part/.mine/helpers"
    write(helpers, {"a.md": "\ufeff---\r\nname: a\r\nmodel: other\r\n---\r\nHelp.", "broken.toml": "name ="})
    (helpers / "inside.md").symlink_to("../../kept.md")
    (helpers / "outside.md").symlink_to(world.root / "private.md")
    run = agent.ran(LOOK, workspace="part", permissions={"read": [str(world.work)]})
    assert json.loads(run["summary"]) == {
        "helpers/a.md": "---\nname: a\n---\nHelp.",
        "helpers/inside.md": "Linked.",
        "rules/all.md": "Top.\n\nPart.",
    }
    notes = [each.text.partition(":")[0].rpartition("/")[2] for each in entries(world, run) if each.kind == "note"]
    assert notes == ["broken.toml", "outside.md"]


def test_review_warns_of_a_missing_program_that_an_agent_needs(agent, world):
    agent.configure('needs = ["sh", "no-such-program"]')
    world.apply(job=agent.task())
    [review] = build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms()))
    [warning] = [text for text in review.warnings if "tools of mine will fail" in text]
    assert "no-such-program" in warning
