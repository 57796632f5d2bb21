"""Confirming a run's actions on GitHub from a chat."""

import json

import pytest

from tests.repository import conftest as repositories
from tests.support.chat_services import Telegram

shop, github, by_token = repositories.shop, repositories.github, repositories.by_token


@pytest.mark.parametrize("service", [Telegram], indirect=True)
def test_a_second_yes_to_the_start_does_not_confirm_the_comment(world, by_token, chat):
    by_token.add_issue("The lid leaks")
    world.approved(
        confined=True,
        shell='printf %s "$ASKED" > "$REMIT_GITHUB"',
        env={"ASKED": json.dumps({"action": "comment", "number": 1, "body": "It leaks."})},
        repository="github:acme/shop",
        permissions={"github": {"comment": 1, "confirm": True}},
        approval="required",
    )
    world.fire()
    world.tick()
    start = chat.wait_for_post("waiting for approval")
    allow_start = start.buttons["Allow"]
    assert chat.press_and_hear(start, allow_start).startswith("Allowed")
    world.tick()
    comment = chat.wait_for_post("It leaks.")
    assert "settled. Allowed by" in chat.press_and_hear(start, allow_start)
    world.tick()
    assert by_token.comments == []
    assert "will be sent to GitHub" in chat.press_and_hear(comment, comment.buttons["Allow"])
    chat.wait_for(lambda: "Confirmed by owner (Telegram channel phone)." in comment.text and not comment.buttons)
    world.tick()
    assert [each["body"][:9] for each in by_token.comments] == ["It leaks."]
