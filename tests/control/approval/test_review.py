import pytest

from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.model.advice import list_commands
from remit.model.grants.grant import Rights


def reviewed(world, **keys):
    world.apply(job=keys)
    return next(build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms())))


def test_it_gives_times_policies_and_rights(world):
    found = reviewed(
        world, shell="date", schedule="daily at 9:00", timezone="Europe/Paris", permissions={"write": "out"}
    )
    assert [f"{time:%d %H:%M}" for time in found.preview.times] == [f"{day:02} 08:00" for day in range(8, 13)]
    assert found.policies["timeout"].startswith("30m")
    assert "6h late" in found.policies["missed runs"]
    assert {"overlap", "retries"} < set(found.policies)
    assert found.allowed["read"][0] == f"{world.work} (the workspace)"
    assert "will be made" in found.allowed["write"][0]
    assert (found.allowed["network"], found.diff) == (["none"], [])
    assert [warning.partition(":")[0] for warning in found.warnings] == ["Alerts would reach nobody"]
    assert found.never


def test_the_diff_is_from_the_last_approved_revision(world):
    world.approved(shell="echo approved", confined=True)
    world.apply(job={"shell": "echo passed over"})
    found = reviewed(world, shell="echo latest")
    assert found.last_approved == 1
    assert [line for line in found.diff if line[0] in "+-"] == ["-shell: echo approved", "+shell: echo latest"]


def test_wide_grants_are_warned_of(world, monkeypatch):
    (world.work / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{world.work}/bin:/usr/bin:/bin")
    for keys, words in [
        ({"permissions": {"unconfined": True}}, "UNCONFINED"),
        ({"permissions": {"read": "~"}}, "all of your home folder"),
        ({"permissions": {"network": "any"}}, "any host"),
        ({"permissions": {"write": "."}}, "on your PATH"),
        ({"workspace": "~"}, "too wide to be granted"),
    ]:
        assert words in " ".join(reviewed(world, shell="date", **keys).warnings)


def test_an_agents_spending_is_warned_of(world):
    warnings = " ".join(reviewed(world, prompt="Look", model="anthropic:made-up", schedule="every 1m").warnings)
    for words in (
        "cost of anthropic:made-up is unknown",
        "ANTHROPIC_API_KEY is not set",
        "1,440 slots a day",
    ):
        assert words in warnings


def test_a_workspace_is_too_wide_only_for_a_task_with_no_paths(world):
    for permissions in ({"read": "/usr"}, {"write": "job.log"}):
        assert reviewed(world, shell="date", workspace="~", permissions=permissions).warnings == []


def test_git_in_a_subfolder_is_warned_of_and_a_path_in_the_home_is_not(world):
    (world.root / "user" / "backups").mkdir()
    (world.work / ".git").mkdir()
    (world.work / "ops").mkdir()
    keys = {"shell": 'git log > ~/backups/log; cp a "$HOME"/backups', "workspace": "ops"}
    [warning] = reviewed(world, **keys).warnings
    assert warning.startswith("git cannot see the repository")
    assert reviewed(world, **keys, permissions={"read": ".."}).warnings == []


def test_it_says_what_each_write_path_is_and_how_long_the_cache_lasts(world, monkeypatch):
    monkeypatch.setenv("REMIT_SANDBOX", "landlock")
    found = reviewed(world, shell="date", permissions={"write": ["a", "b.txt", "c-*.csv", "remit.yaml"]})
    assert [line.removeprefix(f"{world.work}/") for line in found.allowed["write"]] == [
        "a (a folder that will be made, or a file if it makes one), deleting included",
        "b.txt (a file that it may make), deleting included",
        "c-*.csv (every entry of that folder that matches, present or to come), deleting included",
        "remit.yaml, deleting included",
        "its own temp ($TMPDIR), artifacts and notes folders",
        "its own cache for tools, which lasts between its runs",
    ]
    keys = {"github": {"events": ["pull_request.opened"], "forks": True}}
    assert "lasts for one run" in reviewed(world, shell="date", **keys).allowed["write"][-1]


def test_a_pattern_is_warned_of_for_what_it_matches(world, monkeypatch):
    for folder in ("bin", "shop/.git"):
        (world.work / folder).mkdir(parents=True)
    for name in (".bashrc", ".vimrc", "src"):
        (world.root / "user" / name).touch()
    monkeypatch.setenv("PATH", f"{world.work}/bin:/usr/bin:/bin")

    def warnings(pattern, **work):
        return " ".join(reviewed(world, **work or {"shell": "date"}, permissions={"write": pattern}).warnings)

    assert warnings("~/.*rc").endswith("It may read and change .bashrc, .vimrc.")
    assert warnings("~/s*") == warnings("c*") == ""
    assert "on your PATH" in warnings("b*") and "on your PATH" in warnings("bin/*.sh")
    assert "all of your home folder" in warnings("../us*")
    assert f"{world.work}/shop/.git, and so set hooks" in warnings("sh*", prompt="Look", model="anthropic:made-up")


def test_it_says_how_to_undo_what_is_carried_from_the_last_grant(world):
    world.approved(confined=True, permissions={"read": "/usr"})
    world.approve(allow=Rights(write=(str(world.work),)), deny=Rights(read=("/usr",)))
    widened, narrowed = reviewed(world, shell="date", permissions={"read": "/usr"}).warnings
    assert widened.endswith(f"--deny-write {world.work}")
    assert narrowed.endswith("--allow-read /usr")


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        ("./tools/run.sh --fast", "tools/run.sh"),
        ("MODE=a python3 -u tools/run.sh notes", "tools/run.sh"),
        ("date && timeout 5 sh 'tools/run.sh'", "tools/run.sh"),
        (["bash", "tools/later.sh"], "tools/later.sh"),
        ("cat tools/run.sh; echo tools/run.sh > $TMPDIR/a", None),
    ],
)
@pytest.mark.parametrize("write", ["tools", "to*", "tools/*.sh"])
def test_review_warns_both_tasks_when_one_may_change_a_script_that_the_other_runs(world, shell, script, write):
    (world.work / "tools").mkdir()
    (world.work / "tools/run.sh").touch()
    world.apply(caller={"shell": shell}, writer={"shell": "true", "permissions": {"write": [write]}})

    def warnings(*names):
        return [each.warnings for each in build_reviews(world.session, make_offers(world.session, names, GrantTerms()))]

    assert warnings("caller") == [[]], "a draft can write nothing"
    stops = "So any change to it stops"
    expected = [
        [f"It runs {world.work}/{script}, which the task writer may change. {stops} this task for review."],
        [
            f"It may change {world.work}/{script}, which the task caller runs with its own grant. "
            f"{stops} that task for review."
        ],
    ]
    assert warnings("caller", "writer") == (expected if script else [[], []])
    world.approve("writer")
    assert warnings("caller") == (expected[:1] if script else [[]])


@pytest.mark.parametrize(
    ("keys", "is_piped"),
    [
        ({"shell": "pg_dump shop | gzip > $TMPDIR/shop.gz"}, True),
        ({"shell": "date", "verify": "ls | grep -q a"}, True),
        ({"shell": "pg_dump shop || echo 'a | b'"}, False),
        ({"shell": ["bash", "-c", "ls | wc"]}, False),
    ],
)
def test_a_pipeline_has_its_shell_named_or_else_a_warning(world, monkeypatch, keys, is_piped):
    found = reviewed(world, **keys)
    shell = found.offer.authority.pipeline_shell[0]
    assert found.policies.get("pipelines", "").startswith(f"run by {shell}; any stage") is is_piped
    assert found.warnings == []

    monkeypatch.setattr("remit.control.approval.approve.find_pipeline_shell", tuple)
    found = reviewed(world, **keys)
    assert "pipelines" not in found.policies
    assert ["Only the last stage" in each for each in found.warnings] == [True] * is_piped


def test_the_warning_that_no_worker_would_take_it_keeps_its_next_step(world):
    [warning] = reviewed(world, shell="date", runs_on="gpu").warnings
    assert warning.startswith("Its runs would wait.")
    assert list_commands(warning)
