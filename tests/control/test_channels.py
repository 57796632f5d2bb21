"""Stored channels: who may add and use them, the default, and what is said when they fail."""

import pytest

from remit.channels.settings import ChannelSettings, check_channel
from remit.control import channels, deliveries, inbox, secrets
from remit.control.approval import approve
from remit.control.approval.review import build_reviews
from remit.model.errors import BadInput, Forbidden, Refused
from tests.support.receivers import Hook
from tests.support.served import member


@pytest.fixture
def hook():
    with Hook() as hook:
        yield hook


def events(hook):
    return [request.json["type"].removeprefix("remit.") for request in hook.requests]


def notices(world, kind):
    return [notice.message for notice in inbox.list_notices(world.session, 100) if notice.kind == kind]


def review(world, name="job"):
    [found] = build_reviews(world.session, approve.make_offers(world.session, [name], approve.GrantTerms()))
    return found


def test_a_channel_is_tested_and_its_address_is_kept_only_as_a_secret(world, hook):
    added = channels.add(world.session, "Phone", f" {hook.url}/s3cr3t\n")
    assert (added.test_error, added.status.channel.name, events(hook)) == (None, "phone", ["test"])
    assert not any(b"s3cr3t" in file.read_bytes() for file in world.home.root.rglob("*") if file.is_file())
    assert [each.channels for each in secrets.list_secrets(world.session)] == [("phone",)]
    with pytest.raises(Refused, match="already have"):
        channels.add(world.session, "phone", hook.url)
    channels.add(world.session, "phone", hook.url + "/new", replacing=True)
    assert hook.requests[-1].path == "/hook/new"
    channels.remove(world.session, "phone")
    assert secrets.list_secrets(world.session) == channels.list_channels(world.session) == []


def test_the_default_hears_of_failures_in_tasks_that_name_no_channel(world, hook):
    channels.add(world.session, "phone", hook.url, as_default=True, test=False)
    channels.add(world.session, "team", hook.url + "/team", test=False)
    tasks = {
        "plain": {},
        "quiet": {"notify": {"when": "never"}},
        "named": {"notify": "TEAM"},
        "fine": {"shell": "date"},
    }
    for name, keys in tasks.items():
        world.approved(name, **{"shell": "false"} | keys)
        world.run(name)
    assert [(each.json["data"]["task"], each.path) for each in hook.requests] == [
        ("plain", "/hook"),
        ("named", "/hook/team"),
    ]
    assert review(world, "plain").policies["tells"].startswith("your default channel, phone (webhook at 127.0.0.1)")
    assert channels.remove(world.session, "phone").loss.startswith("Messages from fine, plain will no longer")
    assert channels.get_default(world.session) is None


def test_the_first_approval_says_that_alerts_would_reach_nobody(world, hook):
    world.apply(
        job={"shell": "date", "schedule": "daily at 2:00"}, other={"shell": "date", "schedule": "daily at 3:00"}
    )
    assert "Alerts would reach nobody" in review(world).warnings[0]
    world.approve()
    assert review(world, "other").warnings == [] and review(world, "other").policies["tells"].startswith("nobody")


def test_people_have_their_own_channels_and_an_admin_may_share_one(world, hook):
    second = member(world, hosts=[f"127.0.0.1:{hook.port}"])
    for session, path in ((world.session, "/first"), (second, "/second")):
        channels.add(session, "phone", hook.url + path)
    channels.add(world.session, "private", hook.url, test=False)
    channels.add(world.session, "team", hook.url + "/team", shared=True, test=False)
    assert [each.channel.name for each in channels.list_channels(second)] == ["phone", "team"]
    channels.send_test_message(second, "team")
    assert [request.path for request in hook.requests] == ["/hook/first", "/hook/second", "/hook/team"]
    for forbidden in (
        lambda: channels.remove(second, "team"),
        lambda: channels.add(second, "x", hook.url, shared=True),
    ):
        with pytest.raises(Forbidden):
            forbidden()


def test_a_member_is_held_to_their_hosts_also_when_a_secret_changes(world, hook):
    with Hook() as other:
        second = member(world, hosts=[f"127.0.0.1:{hook.port}"])
        for address in (
            other.url,
            f"ntfy://127.0.0.1:{other.port}/topic",
            f"mailto://127.0.0.1:{hook.port}?to=a@example.com&smtp=localhost",
            f"json://127.0.0.1:{hook.port}/?template={world.root}/file",
            f"xml://127.0.0.1:{hook.port}",
        ):
            with pytest.raises(Forbidden):
                channels.add(second, "phone", address, test=False)
        secrets.put(second, "PLACE", f"127.0.0.1:{hook.port}")
        assert channels.add(second, "phone", "http://${PLACE}/hook").test_error is None
        secrets.put(second, "PLACE", f"127.0.0.1:{other.port}")
        with pytest.raises(Refused, match="not among the hosts"):
            channels.send_test_message(second, "phone")
        assert other.requests == []


@pytest.mark.parametrize(
    "address", ["https://hooks.slack.com/services/T1/B2/c3", "https://discord.com/api/webhooks/1/t0k"]
)
def test_a_chats_address_is_not_taken_for_a_webhook(world, address):
    with pytest.raises(BadInput, match="Write `url` in place of `webhook`"):
        check_channel(ChannelSettings(webhook=address))
    assert channels.add(world.session, "chat", address, test=False).status.channel.description in ("slack", "discord")


@pytest.mark.parametrize(("name", "address"), [("a b", "json://a.example"), ("a", "t0ken"), ("a", "nosuch://t0ken")])
def test_a_bad_name_or_address_stores_nothing_and_is_not_quoted(world, name, address):
    with pytest.raises(BadInput) as caught:
        channels.add(world.session, name, address, test=False)
    assert "t0ken" not in caught.value.message and secrets.list_secrets(world.session) == []


def test_named_artifacts_are_sent_even_if_the_command_prints_nothing(world, hook):
    channels.add(world.session, "files", f"json://127.0.0.1:{hook.port}", test=False)
    notify = {"to": "files", "attach": ["*.csv", "chart.png"]}
    world.approved(shell='cd "$REMIT_ARTIFACTS"; echo 1,2 > sales.csv; echo no > private.txt', notify=notify)
    world.run()
    [sent] = (request.json for request in hook.requests)
    assert [(each["filename"], each["base64"]) for each in sent["attachments"]] == [("sales.csv", "MSwyCg==")]
    assert "no artifact that matches chart.png" in sent["message"]


def test_a_channel_that_fails_for_minutes_is_in_the_inbox_until_it_works(world, hook):
    hook.status = (503, {}, b"Down for repairs")
    channels.add(world.session, "phone", hook.url, as_default=True, test=False)
    world.approved(shell="false")
    world.fire()
    world.tick()
    assert notices(world, "channel") == []
    for _ in range(2):
        world.advance(minutes=4)
        world.tick()
        [notice] = notices(world, "channel")
    assert "phone has been failing for 4 minutes" in notice and "Down for repairs" in notice
    assert "Down for repairs" in channels.find(world.session, "phone").error
    hook.status = 200
    world.advance(minutes=4)
    world.tick()
    assert notices(world, "channel") == [] and channels.find(world.session, "phone").error is None


def test_the_notice_of_dead_letters_names_each_until_all_are_resent(world, hook):
    hook.status = 400
    for name in ("phone", "team"):
        channels.add(world.session, name, hook.url, test=False)
    world.approved(shell="false", notify=["phone", "team"])
    world.run()
    [notice] = notices(world, "undelivered")
    assert "reach phone" in notice and "reach team" in notice
    dead = {letter.channel: letter.id for letter in deliveries.list_deliveries(world.session, 9, dead_only=True)}
    deliveries.resend(world.session, [dead["team"]])
    [notice] = notices(world, "undelivered")
    assert "reach phone" in notice and "reach team" not in notice
    deliveries.resend(world.session, [dead["phone"]])
    assert notices(world, "undelivered") == []
    channels.remove(world.session, "team")
    assert [each.error for each in deliveries.list_deliveries(world.session, 9, dead_only=True)] == [
        "The channel was removed."
    ]
