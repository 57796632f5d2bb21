"""What a task's setup writes in a clone is in none of the run's commits, whatever the work adds."""

import os

from remit.control import secrets
from remit.control.runs.reply import reply_to_run
from remit.model.worker import Role
from tests.engines.acp.real import AGENTS, INSTALLED, script
from tests.repository.checkouts import sh
from tests.support.model_server import ModelServer, call, finish
from tests.support.package_index import TOKEN, PackageIndex
from tests.support.programs import missing, need_program


def history(shop, run):
    """Each commit's subject and changes, oldest first."""
    log = f"git log --reverse --no-renames --format=%s --name-status main..{run['work']['branch']}"
    return sh(shop, f"{run['work']['fetch']} -q; {log}").replace("\t", " ").replace("\n\n", "\n").splitlines()


def test_only_the_works_changes_are_kept_even_in_files_and_commits_that_it_shares_with_setup(world, shop):
    sh(shop, "seq 9 > lock; git add lock; git commit -qm Lock")
    run = world.ran(
        repository=str(shop),
        setup="""
            sed -i 's/^1$/by setup/' lock; echo setup > lid.txt; rm old.txt
            mkdir -p gen node_modules; echo a > 'gen/a [1]'; echo a > "$(printf 'odd\\tname')"; echo a > log
            git init -q vendor; echo v > vendor/v
        """,
        shell="""
            git status --porcelain | grep -v odd
            git commit -qam 'Nothing of mine'
            sed -i 's/^9$/by work/' lock; echo b > gen/b; git add -A; git add -f gen; git commit -qm Mine
            echo cache > node_modules/cache; echo b >> log
        """,
        verify="grep -q 'by setup' lock",
    )
    assert run["summary"].split("\n") == [" M lid.txt", " M lock", " D old.txt"]
    assert history(shop, run) == ["Mine", "A gen/b", "M lock", "Keep what the run left uncommitted", "A log"]
    assert "+by work" in run["diff"] and "by setup" not in run["diff"]
    assert run["warnings"] == ["What its setup wrote in log is kept too, as the work's changes build on it."]


def test_a_setup_alone_makes_no_branch_and_no_pull_request_whether_it_commits_or_fails(world, shop, by_token):
    task = {"repository": "github:acme/shop", "shell": "true", "permissions": {"pull_request": True}}
    run = world.ran(
        setup="echo new > lid.txt; git commit -qam Setup; mkdir many; cd many; seq 1100 | xargs touch", **task
    )
    assert (run["status"], run["work"]["branch"], run["diff"], run["deliveries"]) == ("succeeded", None, None, [])
    run = world.ran(setup="echo new > lid.txt; false", **task)
    assert (run["reason"], run["work"], run["artifacts"]) == ("setup-failed", None, [])


def test_a_coding_agent_uses_what_npm_installed_with_neither_the_index_nor_its_token(world, shop, monkeypatch):
    need_program("npm")
    if not (INSTALLED / "installed.json").exists():
        missing(f"the coding agents (tests/engines/acp/install {INSTALLED})")
    monkeypatch.setenv("PATH", f"{INSTALLED / 'bin'}:{os.environ['PATH']}")
    secrets.put(world.session, "INDEX_TOKEN", TOKEN)
    sh(shop, "echo {} > package.json; git add .; git commit -qm Package")
    agent = AGENTS[0]
    with PackageIndex() as index, ModelServer() as server:
        look = f'node -r greeter -e ""; echo "token: ${{INDEX_TOKEN-none}}"; curl -s {index.host}/x || echo refused'
        server.play(
            script(
                agent,
                agent.shell(f"({look}) > seen.txt; git add -A; git commit -qm Seen"),
                agent.remit("finish", outcome="success", summary="Seen.", next_in="20m"),
            )
        )
        world.configure(server.provider("scripted", agent.api, price=(1, 2)))
        world.enabled(
            confined=True,
            schedule="every 1d",
            next_run={"min": "5m", "max": "1h"},
            repository=str(shop),
            setup={"shell": index.npm_install, "network": [index.host], "secrets": ["INDEX_TOKEN"]},
            prompt="Look.",
            timeout="2m",
            agent=agent.name,
            model=f"scripted:{agent.model}",
        )
        run = world.run()
    assert run["status"] == "succeeded", (run["message"], world.output(run))
    assert (history(shop, run), run["warnings"]) == (["Seen", "A seen.txt"], [])
    assert [path for path in world.home.root.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()] == []
    assert "+hello from npm\n+token: none\n+refused\n" in run["diff"]
    assert world.task()["next_run_at"] == "2030-01-07T08:20:30Z"


def test_a_reply_keeps_the_earlier_work_and_neither_setups(world, shop, model):
    def commit(name):
        return call("shell", command=f"touch {name}; git add -A; git commit -qm {name}")

    model.play(commit("first"), finish(), commit("second"), finish())
    first = world.ran(
        repository=str(shop), setup="echo $REMIT_RUN_ID | tee dep >> lid.txt", prompt="Go.", model="scripted:any"
    )
    with world.loop(Role.RUN) as loop:
        second = reply_to_run(world.session, first["id"], "Go on.", reserved_for=loop.id)
        loop.run(lambda _: None)
    assert history(shop, world.receipt(second.id)) == ["first", "A first", "second", "A second"]
