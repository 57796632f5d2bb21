"""Each recipe, by the commands that the manual gives for it. Only its places are changed, to loopback servers."""

import re
import subprocess
from contextlib import ExitStack

import pytest

from remit.manifest.recipes import NAMES, get_recipe
from tests.repository.checkouts import make_checkout, sh
from tests.repository.github.acting import text_of
from tests.repository.github.watching import open_from_fork
from tests.support.github import GitHub
from tests.support.model_server import ModelServer, call, finish, reply
from tests.support.programs import need_program
from tests.support.receivers import Hook
from tests.support.web import Website
from tests.test_docs import follow, text

SECTIONS = {
    re.search(r"^remit init (\w+)", section, re.MULTILINE)[1]: section
    for section in text("docs/recipes.md").split("\n## ")[1:]
}


class Reader:
    """Someone who follows one recipe, with a model, a site, a phone and a GitHub of the test's own."""

    def __init__(self, remit, servers):
        self.remit = remit
        self.model, self.site, self.phone = (servers.enter_context(each()) for each in (ModelServer, Website, Hook))
        self.checkout = make_checkout(remit.root / "shop")
        sh(self.checkout, "printf 'test:\\n\\tgrep fixed lid.txt\\n' > Makefile; git add .; git commit -qm Make")
        sh(remit.root, f"git clone -q --bare --template= {self.checkout} on-github")
        self.github = servers.enter_context(GitHub(remit.root / "on-github"))
        remit.configure(f'{self.model.provider("anthropic", "anthropic")}\n[github]\nurl = "{self.github.url}"')
        (remit.root / "logs").mkdir()

    def follow(self, name, block=0):
        script = re.findall(r"^```sh\n(.*?)^```", SECTIONS[name], re.MULTILINE | re.DOTALL)[block]
        host = f"localhost:{self.site.port}"
        edits = f's|https://shop.example|http://{host}|; s|shop.example|"{host}"|; s|/var/log/shop|../logs|'
        script = script.replace("remit apply", f"sed -i '{edits}' remit.yaml; remit apply")
        script = script.replace("ntfys://ntfy.sh", f"ntfy://{self.phone.url.split('/')[2]}")
        for secret in re.findall(r"secret set (\w+)", script):
            value = self.github.token_of("anna") if secret == "GITHUB_TOKEN" else f"a-dummy-value-for-{secret}"
            script = script.replace(f"remit secret set {secret}", f"echo {value} | remit secret set {secret}")
        return follow(self.remit, script)


@pytest.fixture
def reader(remit):
    for program in ("git", "make", "curl"):
        need_program(program)
    with ExitStack() as servers:
        yield Reader(remit, servers)


def test_the_manual_shows_each_recipe_as_it_is():
    shown = {name: re.search(r"```yaml\n(.*?)```", section, re.DOTALL)[1] for name, section in SECTIONS.items()}
    assert shown == {name: get_recipe(name).text for name in NAMES}


def test_init_replaces_nothing_and_names_the_recipes(remit):
    (remit.work / "remit.yaml").write_text("mine")
    assert "File exists" in remit("init", expect=2).stderr
    assert (remit.work / "remit.yaml").read_text() == "mine"
    assert "backup, briefing" in remit("init", "nothing", expect=2).stderr
    assert remit.json("init", "Triage", "--file", "b.yaml")["lines_to_change"] == [7]


def test_backup(reader):
    (reader.remit.work / "orders.csv").write_text("teapot")
    reader.follow("backup")
    [archive] = reader.remit.work.glob("backups/*")
    assert subprocess.check_output(["tar", "-xzOf", archive, "./orders.csv"]) == b"teapot"


def test_briefing(reader):
    reader.site.pages["/news"] = (200, {"Content-Type": "text/plain"}, b"Teapots are back.")
    fetch = call("fetch", url=f"http://localhost:{reader.site.port}/news")
    reader.model.play(fetch, lambda request: finish("success", request.results[0].splitlines()[-1]))
    reader.follow("briefing")
    assert "Teapots are back." in str(reader.phone.requests[-1].json)


def test_monitor(reader):
    reader.site.pages["/reviews.txt"] = (200, {}, b"The lid broke.\n")
    reader.model.play(finish("success", "A lid broke."))
    reader.follow("monitor")
    assert "The lid broke." in reader.model.requests[0].text
    assert (reader.remit.run("monitor")["reason"], len(reader.model.requests)) == ("nothing-to-do", 1)


def test_repair(reader):
    reader.site.pages |= {"/health": (503, {}, b""), "/admin/restart": (200, {}, b"")}
    reader.model.play(finish("success", "RESTART: it leaks."))
    reader.follow("repair")
    reader.remit.run("health")
    reader.remit("tick")
    assert "/admin/restart" not in dict(reader.site.requests)
    assert "RESTART: it leaks." in reader.follow("repair", 1)
    reader.remit("tick")
    assert dict(reader.site.requests)["/admin/restart"]["Authorization"] == "Bearer a-dummy-value-for-SHOP_TOKEN"


def test_triage(reader):
    reader.model.play(
        reply(call("github_label", labels=["bug"]), call("github_comment", body="It is the lid.")), finish()
    )
    reader.follow("triage")
    issue = reader.github.add_issue("It leaks")
    reader.remit("tick")
    assert (issue["labels"], [*map(text_of, reader.github.comments)]) == ([{"name": "bug"}], ["It is the lid."])


def test_review(reader):
    reader.model.play(call("read_file", path="lid.txt"), call("github_review", body="One fault."), finish())
    reader.follow("review")
    open_from_fork(reader.github, reader.checkout)
    reader.remit("tick")
    assert ("theirs" in reader.model.requests[1].results[0], reader.github.reviews) == (True, [])
    assert "One fault." in reader.follow("review", 1)
    reader.remit("tick")
    assert [*map(text_of, reader.github.reviews)] == ["One fault."]


def test_fix(reader):
    reader.model.play(finish(), call("shell", command="echo fixed > lid.txt; git commit -qam Fix"), finish())
    reader.follow("fix")
    [pull] = reader.github.pulls
    assert reader.github.git("show", f"{pull['head']['ref']}:lid.txt") == "fixed"
