import pytest

from remit.control.approve import Terms, offers
from remit.control.review import reviews
from remit.model.grant import Rights


def reviewed(world, **keys):
    world.apply(job=keys)
    return next(reviews(world.session, offers(world.session, ["job"], Terms())))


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
    assert (found.allowed["network"], found.warnings, found.diff) == (["none"], [], [])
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


def test_what_would_not_work_as_in_a_terminal_is_warned_of(world):
    (world.root / "user" / "backups").mkdir()
    (world.work / ".git").mkdir()
    (world.work / "ops").mkdir()
    keys = {"shell": 'git log > ~/backups/log; cp a "$HOME"/backups', "workspace": "ops"}
    assert [each.split()[3] for each in reviewed(world, **keys).warnings] == ["~/backups/log", "~/backups", "the"]
    assert reviewed(world, **keys, permissions={"write": "~/backups", "read": ".."}).warnings == []


def test_it_says_what_the_last_grant_had_that_this_one_lacks(world):
    world.approved(confined=True, permissions={"read": "/usr"})
    world.approve(allow=Rights(write=(str(world.work),)), deny=Rights(read=("/usr",)))
    widened, narrowed = reviewed(world, shell="date", permissions={"read": "/usr"}).warnings
    assert widened.endswith(f"--allow-write {world.work}")
    assert narrowed.endswith("--deny-read /usr")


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
def test_review_warns_both_tasks_when_one_may_change_a_script_that_the_other_runs(world, shell, script):
    (world.work / "tools").mkdir()
    (world.work / "tools/run.sh").touch()
    world.apply(caller={"shell": shell}, writer={"shell": "true", "permissions": {"write": ["tools"]}})

    def warnings(*names):
        return [each.warnings for each in reviews(world.session, offers(world.session, names, Terms()))]

    assert warnings("caller") == [[]], "a draft can write nothing"
    expected = [
        [f"It runs {world.work}/{script}, which the task writer may change with no review."],
        [f"It may change {world.work}/{script}, which the task caller runs with its own grant."],
    ]
    assert warnings("caller", "writer") == (expected if script else [[], []])
    world.approve("writer")
    assert warnings("caller") == (expected[:1] if script else [[]])


def test_a_dump_whose_failure_a_pipe_would_hide_is_warned_of(world):
    dump = "pg_dump shop | gzip > $TMPDIR/shop.gz"
    assert "If pg_dump fails" in str(reviewed(world, shell=dump).warnings)
    for sound in (["bash", "-eo", "pipefail", "-c", dump], "pg_dump shop || exit 2"):
        assert reviewed(world, shell=sound).warnings == []
