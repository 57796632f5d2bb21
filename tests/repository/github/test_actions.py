"""A run's requests reach GitHub once, after it has succeeded, and only while its grant allows them."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from itertools import product

import pytest

from remit.control import deliveries, halt, inbox, lifecycle
from remit.control.runs import decide
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, Refused
from remit.model.github.closing import disarm_closing_in_markdown
from remit.model.github.commonmark import parse_if_simple
from remit.model.github.markdown import disarm_comment
from remit.model.grants.grant import Rights
from tests.repository.checkouts import sh
from tests.repository.github.acting import CLOSE, COMMENT, EVERYTHING, asking, statuses, text_of, writes
from tests.support.in_process import commands
from tests.support.pages import Person
from tests.support.trials import tried

DOWN = 503, {"message": "Service Unavailable"}, {"Retry-After": "1"}
LINE = {"path": "lid.txt", "line": 1, "body": "Why two?"}
ONE_OF_EACH = (
    CLOSE,
    COMMENT,
    {"action": "label", "number": "#1", "labels": "BUG"},
    {"action": "review", "number": 2, "body": "One doubt.", "comments": [LINE]},
    {"action": "issue", "title": "Lids", "labels": ["question"]},
)
WRITES = [
    "POST /issues/1/comments",
    "POST /issues/1/labels",
    "POST /pulls/2/reviews",
    "POST /issues",
    "PATCH /issues/1",
]
CONFIRMED = EVERYTHING | {"confirm": True}


@pytest.fixture(autouse=True)
def _issue_and_pull(github):
    github.add_issue("The lid leaks")
    github.add_pull("fix")


def test_one_of_each_is_sent_with_a_narrow_token_and_linked(world, by_app):
    run = world.ran(**asking("\ufeff" + json.dumps(ONE_OF_EACH[:2], indent=2) + "\r\n", *ONE_OF_EACH[2:]))
    (leak, new), [comment], [review] = by_app.issues, by_app.comments, by_app.reviews
    assert writes(by_app) == WRITES, run["message"]
    links = [comment["html_url"], leak["html_url"], review["html_url"], new["html_url"], leak["html_url"]]
    assert [action["link"] for action in run["github"]] == links
    assert (leak["state_reason"], leak["labels"]) == ("not_planned", [{"name": "bug"}])
    assert (text_of(comment), new["title"], new["labels"]) == ("It leaks.", "Lids", [{"name": "question"}])
    assert (review["state"], text_of(by_app.review_comments[0])) == ("COMMENTED", "Why two?")
    assert not any(token.permissions["contents"] == "write" for token in by_app.tokens.values())


def test_requests_are_read_as_other_programs_write_them(world, by_token):
    close = "\ufeff" + json.dumps(CLOSE | {"reason": "Not planned"}) + "\r"
    shell = 'printf %s "$ASKED" | iconv -f utf-8 -t utf-16 > "$REMIT_GITHUB"'
    run = world.ran(**asking(COMMENT | {"body": "Café"}, close, shell=shell))
    assert (statuses(run), text_of(by_token.comments[0])) == (["delivered"] * 2, "Café"), run["message"]
    assert by_token.issues[0]["state_reason"] == "not_planned"
    world.ran(**asking(CLOSE | {"number": by_token.add_issue("Again")["number"], "reason": "duplicate"}))
    assert by_token.issues[1]["state_reason"] == "duplicate"


def test_a_review_comments_on_several_lines_of_one_range(world, by_token, shop):
    sh(shop, "git checkout -q fix; seq 4 > lid.txt; git commit -qam Four; git push -q ../../on-github fix")
    review = {"action": "review", "number": 2, "body": "One doubt."}
    backwards = world.ran(**asking(review | {"comments": [LINE | {"start_line": 3}]}))
    assert "must come before its `line`" in backwards["message"]
    world.ran(**asking(review | {"comments": [LINE | {"start_line": 2, "line": 4}, LINE | {"start_line": 1}]}))
    several, one = by_token.review_comments
    assert (several["start_line"], several["start_side"], several["line"], "start_line" in one) == (
        2,
        "RIGHT",
        4,
        False,
    )


def test_a_bad_request_or_a_failure_sends_nothing(world, by_token):
    cases = [
        (asking(COMMENT, COMMENT | {"body": "Again."}), "request 2 is refused. The task's grant allows 1 `comment`"),
        (asking(COMMENT, "{oops"), "line 2 is not JSON"),
        (asking(shell=r"""printf '\n{"body": "caf\351"}' > "$REMIT_GITHUB" """), "line 2 is not UTF-8 text"),
        (asking({"action": "merge"}), "whose `action` is one of"),
        (asking(COMMENT | {"number": 99}), "no issue or pull request #99"),
        (asking(CLOSE, rights={"comment": 1}), "allows no `close`"),
        (asking(shell='ln -s /etc/passwd "$REMIT_GITHUB"'), "not an ordinary file"),
    ]
    for keys, words in cases:
        run = world.ran(**keys)
        assert run["reason"] == "github-request" and words in run["message"]
    assert world.ran(**asking(COMMENT, verify="false"))["reason"] == "verify-failed"
    assert writes(by_token) == []


def test_a_trial_only_shows_them(world, by_token):
    [action] = tried(world, **asking(COMMENT))["github"]
    world.tick()
    assert (action["body"], action["status"], writes(by_token)) == ("It leaks.", "not-sent", [])


def test_a_kill_before_and_after_each_action_repeats_none(world, by_token):
    world.now = datetime.now(UTC)
    world.approved(confined=True, **asking(*ONE_OF_EACH))
    command, environment = ["run", "job"], os.environ | {"REMIT_HOME": str(world.home.root)}

    def crash():
        process.kill()
        process.wait()
        return DOWN

    for write, steps in product(WRITES, (by_token.before, by_token.after)):
        steps[write.replace(" ", " .*") + "$"] = crash
        process = subprocess.Popen([sys.executable, "-m", "remit", *command], env=environment)
        assert process.wait() == -9
        command = ["tick"]
    by_token.set_state(1, "open")  # a person disagrees, and that must stand
    world.advance(minutes=5)
    world.tick()
    assert (writes(by_token), statuses(world.runs()[0])) == (WRITES, ["delivered"] * 5)


def test_a_refusal_is_a_dead_letter_with_githubs_reason_and_holds_back_the_close(world, by_token):
    by_token.issues[0]["locked"] = True
    run = world.ran(**asking(COMMENT, CLOSE))
    assert (statuses(run), by_token.issues[0]["state"]) == (["dead", "dead"], "open")
    assert "issue is locked" in run["github"][0]["note"] and "undelivered" in world.notices()
    by_token.issues[0]["locked"] = False
    deliveries.resend(world.session, None)
    world.tick()
    assert (len(by_token.comments), by_token.issues[0]["state"]) == (1, "closed")


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda world: None, "delivered"),
        (lambda world: lifecycle.revoke(world.session, "job"), "dead"),
        (lambda world: world.approve(deny=Rights(github=("comment=1",))), "dead"),
        (lambda world: world.approve(deny=Rights(github=("unconfirmed",))), "dead"),
        (lambda world: halt.halt(world.session), "pending"),
    ],
    ids=["unchanged", "revoked", "narrowed", "now-confirmed", "halted"],
)
def test_what_waits_out_an_outage_is_sent_only_if_it_still_may_be(world, by_token, change, status):
    by_token.before["POST .*/comments"] = lambda: (503, {}, {"Retry-After": "60"})
    assert statuses(world.ran(**asking(COMMENT))) == ["pending"]
    for marker in world.home.rate_limits.iterdir():
        marker.unlink()
    change(world)
    world.advance(minutes=2)
    world.tick()
    assert (statuses(world.runs()[0]), len(by_token.comments)) == ([status], status == "delivered")


def test_add_has_the_options_of_a_task_on_github(world, capsys, monkeypatch):
    monkeypatch.setenv("REMIT_HOME", str(world.home.root))
    cli, shared = commands(capsys), "--shell true --repository github:acme/shop"
    cli(f"add fix {shared} --github comment --command /fix --forks --credential KEY=shop.example --when-open skip")
    cli(f"add next {shared} --after fix --from-parent")
    fix, child = (world.task(name)["definition"] for name in ("fix", "next"))
    assert (fix["github"]["command"], fix["github"]["forks"], fix["repository"]["when_open"]) == (
        ["/fix"],
        True,
        "skip",
    )
    assert child["repository"]["from_parent"] and "KEY" in fix["permissions"]["credentials"]
    with pytest.raises(BadInput, match="need --repository"):
        cli("add lost --shell true --when-open new")


def test_they_wait_for_a_person_in_a_terminal(world, by_token, capsys, monkeypatch):
    monkeypatch.setenv("REMIT_HOME", str(world.home.root))
    world.now, cli = datetime.now(UTC), commands(capsys)
    first = world.ran(**asking(COMMENT | {"body": "It leaks, @anna."}, rights=CONFIRMED))
    assert (statuses(first), writes(by_token)) == (["waiting"], [])
    assert all("It leaks, @anna." in cli(line) for line in ("inbox", "receipt job"))
    with pytest.raises(Refused, match="remit reject"):
        inbox.dismiss(world.session, [inbox.list_notices(world.session, 1)[0].id])
    cli("reject job")
    second = world.run()
    cli("allow job")
    for run in (first, second):
        with pytest.raises(Refused, match="not waiting"):
            decide.allow(world.session, run["id"])
    world.advance(minutes=1)
    world.tick()
    assert [statuses(run) for run in world.runs()] == [["rejected"], ["delivered"]]
    assert by_token.comments[0]["html_url"] in cli("receipt job")
    world.run()
    cli("delete job --yes")
    assert "approval" not in world.notices()


def test_the_inbox_shows_them_rendered_and_a_second_yes_to_the_start_sends_nothing(http, world, by_token):
    body = "**Bold** <script>alert(1)</script>"
    run = world.ran(**asking(COMMENT | {"body": body}, rights=CONFIRMED, approval="required"))
    person, path = Person(http), f"/runs/{run['id']}"
    person.post(f"{path}/allow")
    world.tick()
    person.post(f"{path}/allow", expect=409)
    [notice] = inbox.list_notices(world.session, 9)
    for page in (person.get("/inbox"), person.get(path)):
        assert "<strong>Bold</strong> &lt;script&gt;" in page and f"/runs/{notice.id}/allow" in page
    assert person.post(f"/runs/{notice.id}/allow") == path
    world.tick()
    assert f'href="{by_token.comments[0]["html_url"]}"' in person.get(path)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_only_a_token_that_may_approve_confirms_them(http, world, by_token):
    path = f"/api/v1/runs/{world.ran(**asking(COMMENT, rights=CONFIRMED))['id']}/allow"
    assert http.client(Scope.READ, Scope.WRITE).post(path).status_code == 403
    assert statuses(http.client(Scope.READ, Scope.APPROVE).post(path).json()) == ["pending"]
    world.tick()
    assert statuses(world.runs()[0]) == ["delivered"] and writes(by_token) == WRITES[:1]


@pytest.mark.parametrize(
    ("text", "posted"),
    [
        ("Ask @anna.\n/approve now\n/usr/bin/env", "Ask @\u200banna.\n\u200b/approve now\n/usr/bin/env"),
        ("![x](https://a.example/?data)", "!\u200b[x](https://a.example/?data)"),
        (">" * 30 + " ![x](y)", ">" * 30 + " !\u200b[x](y)"),
        (f"!{'[' * 30}x{']' * 30}(y)", f"!\u200b{'[' * 30}x{']' * 30}(y)"),
        ("`#![allow]` `@cache`\n```\n" + "[" * 3_000 + "\n```", "`#![allow]` `@cache`\n```\n" + "[" * 3_000 + "\n```"),
        ("```\n@cache\n/lgtm", "```\n@cache\n\u200b/lgtm\n```"),
    ],
)
def test_text_stays_text(text, posted):
    assert disarm_comment(text) == posted


@pytest.mark.parametrize(
    "text", ["![" * 30_000, "a\n" * 3_000, "a<!--" * 3_000, "|a" * 200 + "\n" + "|-" * 200 + "\nb" * 200], ids=len
)
def test_text_that_is_too_slow_to_parse_is_disarmed_whole(text):
    assert parse_if_simple(text) is None
    assert disarm_comment(f"`@anna` `![x](y)`\n\n{text}").startswith("`@\u200banna` `!\u200b[x](y)`")
    assert disarm_closing_in_markdown(f"Fix**es** #1\n\n{text}", None).startswith("Fix**es** #\u200b1")
