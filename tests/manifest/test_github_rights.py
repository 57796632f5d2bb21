"""`permissions.github` in a manifest and in a grant."""

import pytest

from remit.control.approval.approve import GrantTerms, make_offers, parse_rights
from remit.control.approval.review import build_reviews
from remit.model.errors import BadInput
from remit.model.grants.grant import Rights

TASK = {"shell": "true", "repository": "github:acme/shop"}


def apply(world, rights, **keys):
    world.apply(job=TASK | {"permissions": {"github": rights}} | keys)
    return world.task()["definition"]["permissions"].get("github")


def build_review(world):
    return next(build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms())))


def approve(world, allow=(), deny=()):
    allowed = parse_rights(world.session, Rights(github=allow), allow=True)
    world.approve(allow=allowed, deny=parse_rights(world.session, Rights(github=deny), allow=False))
    return world.task()["grant"]["permissions"].get("github")


def test_it_is_read_as_people_type_it_and_defaults_reach_only_the_tasks_that_can_use_them(world):
    world.apply_text("""
defaults: {permissions: {github: {read: yes, comment: true, review: Comment, close: 2}}}
tasks:
  job: {shell: "true", repository: "github:acme/shop", permissions: {github: {labels: 404, close: 0, review: false}}}
  other: {shell: "true"}
""")
    assert world.task()["definition"]["permissions"]["github"] == {"comment": 1, "labels": ["404"]}
    assert "github" not in world.task("other")["definition"]["permissions"]


@pytest.mark.parametrize(
    ("rights", "keys", "words"),
    [
        ({"review": "approve"}, {}, "never approves"),
        ({"comment": 101}, {}, "100"),
        ({"comments": 1}, {}, "Did you mean"),
        ({"labels": ["x" * 51]}, {}, "1 to 50 characters"),
        ({"labels": ["*duplicate", "area/*"]}, {}, "'area/.' is a pattern"),
        ({"read": True}, {}, "needs a `prompt`"),
        ({"comment": 1}, {"repository": None}, "github:owner/name"),
    ],
)
def test_what_cannot_be_held_is_refused(world, rights, keys, words):
    with pytest.raises(BadInput, match=words):
        apply(world, rights, **keys)


def test_what_a_person_narrowed_stays_narrow_in_the_next_revision(world):
    rights = {"comment": 3, "labels": ["bug", "question"]}
    assert apply(world, rights) == rights
    review = build_review(world)
    assert "post 3 comments a run" in str(review)
    narrowed = {"comment": 1, "labels": ["bug"], "confirm": True}
    assert approve(world, ("comment=1",), ("comment=3", "label=question", "unconfirmed")) == narrowed
    apply(world, rights | {"close": 1})
    assert "and confirmed it" not in str(review) and "and confirmed it" in str(build_review(world))
    assert approve(world) == narrowed | {"close": 1}
    assert approve(world, ("unconfirmed",)) == {"comment": 1, "labels": ["bug"], "close": 1}


def test_review_says_that_answers_to_comments_are_posted(world):
    task = {"prompt": "Fix it.", "model": "anthropic:claude-sonnet-5-5", "repository": "github:acme/shop"}
    for keys in ({}, {"github": "reply"}):
        world.apply(job=task | keys | {"permissions": {"pull_request": True}})
        assert ("answers to comments" in str(build_review(world))) == bool(keys)


def test_a_right_that_was_added_by_hand_is_confirmed_and_stays_with_its_repository(world):
    apply(world, None)
    assert approve(world, ("comment",)) == {"comment": 1, "confirm": True}
    apply(world, None, repository="github:acme/other")
    assert approve(world) is None
