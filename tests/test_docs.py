"""The manual's examples work, and its tables leave nothing out."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from remit.cli.command_table import COMMANDS
from remit.config import Config
from remit.manifest.keys import PermissionKeys, TaskKeys
from remit.model.notices import NoticeKind
from remit.model.outcome import Reason
from remit.model.task import State
from tests.support.in_process import commands
from tests.support.model_server import ModelServer, call, finish

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.MULTILINE | re.DOTALL)


def everywhere(language):
    return [pytest.param(block, id=page.name) for page in PAGES for block in blocks(page, language)]


def follow(remit, script):
    """As a reader would, who says yes when asked and stops the server after a moment."""
    script = re.sub(r"^(remit (?:approve|delete|learn|try|allow) \S+)", r"\1 --yes", script, flags=re.MULTILINE)
    script = re.sub(r"^(.*?) +# fails$", r"\1 && exit 9 || test $? = 1", script, flags=re.MULTILINE)
    serve = "remit serve --port 0 > .log & until grep -q Serving .log; do sleep 0.1; done; kill $!; wait $!"
    script = re.sub(r"^remit serve.*", serve, script, flags=re.MULTILINE)
    done = subprocess.run(["sh", "-ec", script], cwd=remit.work, env=remit.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial(remit):
    with ModelServer(call("read_file", path="orders/monday.csv"), finish("success", "Two teapots.")) as server:
        remit.env |= {"ANTHROPIC_BASE_URL": server.url("anthropic"), "ANTHROPIC_API_KEY": "a-dummy-key"}
        printed = follow(remit, "\n".join(blocks("docs/tutorial.md", "sh")))
    assert (remit.work / "shop" / "backups" / "orders.tar.gz").exists()
    assert "teapot" in server.requests[1].results[0]
    for words in ("failure backup", "recovery backup", "result report", "Two teapots."):
        assert words in printed


def test_from_a_crontab_to_least_authority(remit):
    script = "\n".join(blocks("docs/tutorial-crontab.md", "sh"))
    # At a terminal `learn` goes on to the review, which --yes leaves out.
    printed = follow(remit, re.sub(r"^remit learn (\w\S*)$", r"\g<0>\nremit approve \1", script, flags=re.MULTILINE))
    [proposal] = blocks("docs/tutorial-crontab.md", "text")
    assert proposal.replace("/home/you", str(remit.user_home)) in printed.replace("  │ ", "")
    confined = [run for run in remit.json("runs") if run["sandbox"] != "none"]
    assert [run["status"] for run in confined] == ["succeeded"] * 2 and len({run["task"] for run in confined}) == 2
    assert len((remit.user_home / "practice/logs/counts.log").read_text().splitlines()) == 2
    assert len(list(remit.user_home.glob("practice/backups/notes-*.tar.gz"))) >= 1


def test_the_readmes_first_task(remit):
    def in_general(lines):
        lines = lines.replace(str(remit.work), "/home/you/shop")
        return re.sub(r"\b[0-9a-f]{8}\b|(?<=succeeded in )\S+|by \S+, .*|bubblewrap|landlock", "", lines)

    script = blocks("README.md", "sh")[1]
    printed = in_general(follow(remit, script.replace("remit approve", "remit review disk\nremit approve")))
    shown = in_general("".join(blocks("README.md", "text")))
    assert [line for line in shown.splitlines() if line not in printed] == []
    assert (remit.work / "usage.txt").read_text().endswith(".\n")


def test_the_repair_of_a_refusal(remit):
    follow(remit, blocks("docs/permissions.md", "sh")[0])
    assert [run["status"] for run in remit.runs("report")] == ["succeeded", "denied"]


@pytest.mark.parametrize(
    ("page", "file", "words"),
    [("docs/parameters.md", "forecast.yaml", "7 days in Rome"), ("docs/trials.md", "greeting.yaml", "Good morning, ")],
)
def test_parameters_and_trials(remit, page, file, words):
    (remit.work / file).write_text(blocks(page, "yaml")[0])
    assert words in follow(remit, blocks(page, "sh")[0])


def test_the_examples_of_commands(world, capsys, monkeypatch):
    monkeypatch.chdir(world.work)
    monkeypatch.setenv("REMIT_HOME", str(world.home.root))
    cli = commands(capsys)
    looking, renaming, approving, filtering = blocks("docs/commands.md", "sh")
    cli("add backup --shell date --schedule @daily")
    for script in (approving.replace("approve", "approve --yes"), "remit run backup", looking, filtering, renaming):
        for line in script.splitlines():
            cli(line.partition("#")[0].removeprefix("remit "))
    grant = world.task("nightly-backup")["grant"]
    assert grant["expires_at"] and grant["permissions"]["write"] == [str(world.work / "logs")]


def test_a_backup_and_its_restore(remit):
    script = blocks("docs/backups.md", "sh")[0].replace(
        "remit restore", "remit add later --shell date\nremit restore --yes"
    )
    follow(remit, f"remit add kept --shell date\n{script}")
    assert [task["name"] for task in remit.json("list")] == ["kept"]


def test_tokens_and_people(remit):
    assert "remit_" in follow(remit, "\n".join(blocks("docs/server.md", "sh")))
    assert remit.json("user", "list")[1]["disabled_at"]


def test_the_preview_example(remit):
    [script] = blocks("docs/schedules.md", "sh")
    assert re.search(r"^> (.*)", text("docs/schedules.md"), re.MULTILINE)[1] in follow(remit, script)


@pytest.mark.parametrize("manifest", everywhere("yaml"))
def test_manifests_apply(world, manifest):
    world.configure(text("examples/config.toml"))
    assert world.apply_text(manifest.replace("/var/log/shop", str(world.work)))


@pytest.mark.parametrize("config", everywhere("toml"))
def test_configs_load(world, config):
    world.home.config.write_text(config)
    assert Config.load(world.home).model_fields_set


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("docs/commands.md", [f"`remit {name}" for name in COMMANDS]),
        ("docs/manifest.md", [f"| `{key}` |" for key in (*TaskKeys.model_fields, *PermissionKeys.model_fields)]),
        ("docs/promises.md", [f"`{word}`" for word in (*(each.word for each in Reason), *State, *NoticeKind)]),
    ],
)
def test_the_reference_is_complete(page, words):
    assert [word for word in words if word not in text(page)] == []


def test_the_json_has_the_fields_that_are_listed(world):
    world.approved()
    run = world.run()
    for name, document in {"Task": world.task(), "Run": run, "Grant": run["grant"]}.items():
        row = re.search(rf"^\| {name} \|(.*)\|$", text("docs/commands.md"), re.MULTILINE)[1]
        assert re.findall(r"`(\w+)`", row) == list(document)


def links(page):
    """The file and the anchor of each relative link, including those within the page."""
    for link in re.findall(r"\]\(([^):]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def prose(page):
    return re.sub(r"^```.*?^```", "", text(page), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


def test_links_lead_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/*.md")) <= {target for target, _ in links(ROOT / "README.md")}


def test_unreleased_changes_have_a_version_of_their_own():
    # An installer that finds the same version installed leaves it in place.
    version = tomllib.loads(text("pyproject.toml"))["project"]["version"]
    latest, *earlier = re.findall(r"^## (.+)", text("CHANGELOG.md"), re.MULTILINE)
    assert version not in earlier
    assert latest in ("Unreleased", version)
