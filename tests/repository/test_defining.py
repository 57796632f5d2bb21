"""The keys, the config, review and the commands."""

import pytest

from remit.config import Config
from remit.control import secrets
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.manifest.writer import build_manifest, to_yaml
from remit.model.errors import BadInput
from remit.model.grants.grant import Rights
from remit.model.repository import get_branch_prefix, is_branch
from tests.repository.checkouts import become_member, make_checkout, proposing
from tests.support.github import GitHub

ON_GITHUB = {"source": "github:acme/shop", "event_branch": True}


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        (" GitHub:acme/shop.git ", "github:acme/shop"),
        ("HTTPS://Forge.Example:8443/a/b.git", "https://forge.example:8443/a/b.git"),
        ("git@forge.example:a/b.git", "git@forge.example:a/b.git"),
        ("ssh://git@[::1]:22/~a/b", "ssh://git@[::1]:22/~a/b"),
        ({"source": "github:a/b", "branch": "refs/heads/x/1"}, {"source": "github:a/b", "branch": "x/1"}),
        ({"source": "github:a/b", "when_open": "update", "lfs": True}, "github:a/b"),
        ({"source": "github:a/b", "when_open": "skip", "submodules": False, "lfs": False},) * 2,
    ],
)
def test_sources_are_stored_in_one_spelling_and_export_unchanged(world, written, stored):
    task = world.approved(repository=written)
    assert world.task()["definition"]["repository"] == stored
    world.apply_text(to_yaml(build_manifest({"job": task.definition})))
    assert world.task()["revision"] == 1


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"repository": "ext::sh -c id"}, "remote helpers"),
        ({"repository": "--upload-pack=id"}, "is not a folder"),
        ({"repository": "-oProxyCommand=id:x"}, "not a repository"),
        ({"repository": "ssh://-oProxyCommand=id/x"}, "not a repository"),
        ({"repository": "forge.example:-x"}, "not a repository"),
        ({"repository": "ftp://forge.example/x"}, "not a repository"),
        ({"repository": "https://forge.example:99999/x"}, "not a repository"),
        ({"repository": "https://hunter@forge.example/x"}, "out of the URL"),
        ({"repository": "ssh://me:hunt@forge.example/x"}, "out of the URL"),
        ({"repository": "https://forge.example/x?token=hunter"}, "out of the URL"),
        ({"repository": "github:acme/.."}, "github:owner/name"),
        ({"repository": "acme/shop"}, "write github:acme/shop"),
        ({"repository": "."}, "not a git repository"),
        ({"repository": "../remit-home"}, "Remit's home"),
        ({"repository": {"branch": "main"}}, "needs a `source`"),
        ({"repository": {"source": "github:a/b", "branch": "--force"}}, "cannot be a branch's name"),
        ({"repository": {"source": "github:a/b", "brunch": "x"}}, "Did you mean 'branch'"),
        ({"repository": "github:a/b", "workspace": "."}, "not both"),
        ({"repository": "github:a/b", "permissions": {"write": ["."]}}, "by its full path"),
        ({"repository": "https://github.com/a/b", "permissions": {"pull_request": True}}, "github:owner/name"),
        ({"repository": {"source": "github:a/b", "from_parent": True}}, "needs `after`"),
        ({"repository": {"source": "github:a/b", "when_open": "force"}}, "update, skip, new"),
        ({"repository": {"source": "https://forge.example/x", "when_open": "new"}}, "github:owner/name"),
        ({"repository": ON_GITHUB, "github": "issue.opened"}, "needs one of these `github` events"),
    ],
)
def test_faults(world, keys, words):
    with pytest.raises(BadInput) as fault:
        world.apply(job={"shell": "true"} | keys)
    assert words in fault.value.message
    assert "hunt" not in fault.value.message


def test_a_tasks_own_place_sets_the_defaults_aside(world):
    world.apply_text("""
        defaults: {repository: "github:a/b", permissions: {pull_request: true}, shell: "true"}
        tasks: {here: {workspace: .}, job: {repository: {branch: next}}}""")
    assert world.task()["definition"]["repository"] == {"source": "github:a/b", "branch": "next"}
    assert not {"repository", "pull_request"} & {*(here := world.task("here")["definition"]), *here["permissions"]}
    with pytest.raises(BadInput, match="needs a `repository`"):
        world.approve("here", allow=Rights(pull_request=True))


def test_a_member_names_only_their_own_folders(world, shop):
    become_member(world, read=[world.work])
    with pytest.raises(BadInput, match="outside the folders"):
        world.apply(job={"shell": "true", "repository": f"file://{shop}"})


@pytest.mark.parametrize("task", ["a..b", "a.lock", "a.", "a...lock"])
def test_any_task_has_a_name_for_its_branches(task):
    assert is_branch(get_branch_prefix(task) + "1")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('url = "http://github.example"', "https://"),
        ('api = "https://github.example/api/v3"', "needs its `url` too"),
        ('logins = {anna = "anna"}', "go with an `app`"),
        ('app = 1\nlogins = {anna = "a/b"}', "not a GitHub login"),
        ("ap = 1", "Did you mean 'app'"),
    ],
)
def test_config_faults(world, text, words):
    world.configure(f"[github]\n{text}")
    with pytest.raises(BadInput, match=words):
        Config.load(world.home)


def test_review_says_whose_access_is_used(world):
    def review():
        return next(build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms())))

    proposing(world)
    assert "a fresh clone of github:acme/shop, at its default branch" in review().policies["repository"]
    assert "remit/job/RUN" in review().policies["pull request"]
    [warning] = review().warnings
    assert "remit secret set GITHUB_TOKEN" in warning
    secrets.put(world.session, "GITHUB_TOKEN", "a-dummy-token")
    assert (review().warnings, "your token" in review().policies["access"]) == ([], True)
    world.configure('[github]\napp = 12\nlogins = {owner = "anna"}')
    assert "GITHUB_APP_KEY" in review().warnings[0]
    secrets.put(world.session, "GITHUB_APP_KEY", "a-dummy-key")
    assert "the GitHub App 12 at https://github.com, if the login anna" in review().policies["access"]


def test_the_commands_show_the_link_and_the_branch(remit, tmp_path):
    with GitHub(make_checkout(tmp_path / "shop") / ".git") as github:
        remit.configure(f'[github]\nurl = "{github.url}"')
        remit("secret", "set", "GITHUB_TOKEN", stdin=None, input=github.token_of("anna"))
        remit("add", "job", "--shell", "echo new > lid.txt", "--repository", "github:acme/shop", "--base", "fix")
        remit("approve", "job", "--allow-pull-request", "--yes")
        remit.serve()
        said = remit("run", "job").stderr
        [run] = remit.runs()
        assert run["work"]["base"] == "fix"
        for text in (said, remit("receipt", run["id"]).stdout):
            assert github.pulls[0]["html_url"] in text
            assert run["work"]["fetch"] in text
