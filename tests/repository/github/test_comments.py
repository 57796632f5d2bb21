"""Comments and reviews start a task, or reply to its run, only when their authors may."""

import pytest

from remit.control import lifecycle
from remit.model.errors import BadInput
from remit.model.github.markdown import find_own_mark
from tests.control.webhooks.sending import Sender
from tests.repository.github.acting import statuses, text_of
from tests.repository.github.watching import deliver, origins, payloads, watching
from tests.support.model_server import call, finish


def test_a_command_is_taken_only_from_writers_or_named_senders(world, by_token):
    github = by_token
    github.collaborators |= {"reader": "read", "admin": "admin"}
    watching(world, "comment", command="/Fix")
    watching(world, "comment", name="named", command=["/fix", "/mend"], senders=["@Stranger"])
    github.add_issue("It leaks")
    for by, body in (
        *(("stranger", "/mend it"), ("reader", "/fix"), ("some-ci[bot]", "/fix")),
        *(("anna", "> /fix\n\nNo."), ("anna", "/fixed"), ("admin", "\r\n/FIX: the lid")),
    ):
        github.add_comment(1, body, by=by)
    world.minute()
    assert origins(world) == ["admin (issue.commented acme/shop#1)"]
    assert origins(world, "named") == ["stranger (issue.commented acme/shop#1)"]


def test_a_webhooks_comment_is_checked_with_github(http, world, by_token):
    watching(world, "comment")
    sender, issue = Sender(http), by_token.add_issue("It leaks")

    def comment(by):
        written = by_token.add_comment(1, "Go", by=by) | {"author_association": "MEMBER"}
        return deliver(sender, by_token, "issue_comment", "created", by, issue=issue, comment=written)

    assert "no write access" in comment("stranger")["message"]
    by_token.before["/permission"] = lambda: (503, {"message": "Down"})
    assert "send it again later" in str(comment("anna"))
    assert comment("anna")["run"] == world.runs()[0]["id"]


def test_a_review_makes_one_run_with_all_of_its_comments(world, by_token):
    watching(world, "review", "pull_request.commented")
    watching(world, "pull_request.commented", name="lines")
    by_token.add_pull("fix")
    lines = [{"path": "lid.txt", "line": 1, "body": body} for body in ("Why?", "How?")]
    by_token.add_review(1, "", "CHANGES_REQUESTED", comments=lines)
    world.minute()
    world.minute()
    [payload] = payloads(world)
    assert (payload["review"]["state"], len(payload["review"]["comments"])) == ("changes_requested", 2)
    assert [each["comment"]["body"] for each in payloads(world, "lines")] == ["Why?", "How?"]


def test_a_comment_replies_to_the_run_that_opened_the_pull_request(world, model, by_token):
    github = by_token
    model.play(
        *(call("shell", command="echo red > lid.txt; git commit -qam Red"), finish("success", "The lid is red.")),
        *(call("shell", command="echo blue >> lid.txt; git commit -qam Blue"), finish("success", "Blue too.")),
        finish("success", "Because you asked.\n/approve"),
    )
    task = {"prompt": "Paint the lid.", "model": "scripted:any", "permissions": {"pull_request": True}}
    watching(world, "reply", task=task)
    first = world.run()
    other = github.add_pull("fix")
    github.add_comment(other["number"], "Not its own.", by="anna")
    github.add_comment(1, "Paint it black.", by="stranger")
    github.add_review(1, "Fine.", "APPROVED")
    github.add_comment(1, "Add some blue.", by="anna")
    world.minute()
    github.add_review(1, "", comments=[{"path": "lid.txt", "line": 2, "body": "Why blue?"}])
    world.minute()
    world.minute()
    _, second, third = world.runs()
    assert world.outcomes() == ["succeeded"] * 3
    assert (second["parent"], second["reply"], third["parent"]) == (first["id"], "Add some blue.", second["id"])
    assert len(github.pulls) == 2 and github.git("show", f"{github.pulls[0]['head']['ref']}:lid.txt") == "red\nblue"
    said = model.requests[-1].text
    assert "The lid is red." in said and "On lid.txt, line 2:" in said and "anna, who may start this task" in said
    assert "owner has read your result" not in said
    added, answer = (each for each in github.comments_on(1) if find_own_mark(each["body"]))
    assert "added commit" in added["body"] and answer["body"].startswith("Because you asked.\n\u200b/approve\n")
    [shown] = third["github"]
    assert second["github"] == [] and shown["link"].endswith(f"#issuecomment-{answer['id']}")


def test_an_answer_is_not_posted_twice_or_without_its_grant(world, model, by_token):
    rights = {"pull_request": True, "github": {"comment": 1}}
    watching(world, "reply", task={"prompt": "Paint the lid.", "model": "scripted:any", "permissions": rights})
    model.play(call("shell", command="echo red > lid.txt; git commit -qam Red"), finish())
    world.run()
    for steps in ([call("github_comment", body="My own."), finish()], [finish("nothing_to_report")], [finish()]):
        model.play(*steps)
        if steps == [finish()]:
            by_token.before["POST .*/comments"] = lambda: (503, {}, {"Retry-After": "60"})
        by_token.add_comment(1, "Why?", by="anna")
        world.minute()
    lifecycle.revoke(world.session, "job")
    for marker in world.home.rate_limits.iterdir():
        marker.unlink()
    world.minute()
    world.minute()
    assert [text_of(each) for each in by_token.comments] == ["Why?", "My own.", "Why?", "Why?"]
    assert list(map(statuses, world.runs())) == [[], ["delivered"], [], ["dead"]]


def test_a_shell_task_starts_on_its_pull_request_for_a_reply(world, by_token):
    task = {"shell": "echo more >> lid.txt; git commit -qam More", "permissions": {"pull_request": True}}
    watching(world, "reply", command="/again", task=task)
    world.run()
    by_token.add_comment(1, "/again", by="anna")
    world.minute()
    [pull] = by_token.pulls
    assert by_token.git("show", f"{pull['head']['ref']}:lid.txt") == "one\nmore\nmore"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"github": "comment"}, "needs `senders`"),
        ({"github": {"events": "push", "poll": True}}, "needs a `repository`"),
        ({"github": "reply", "repository": "github:acme/shop"}, "permissions.pull_request"),
        ({"github": {"events": "push", "command": "/go"}}, "applies to none"),
        ({"github": {"events": "comment", "senders": "anna", "command": "go on"}}, "not one word"),
    ],
)
def test_a_trigger_that_could_not_work_is_refused(world, keys, words):
    with pytest.raises(BadInput, match=words):
        world.apply(job={"shell": "true"} | keys)
