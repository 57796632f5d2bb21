"""Slack, Telegram and Discord have fixed hosts. They are sent to in this process, where the host can be replaced."""

import html
import re

import pytest

from remit.channels.port import Rejected, Sent, TryLater
from tests.channels.sending import message, send_to
from tests.support.receivers import Hook, Mailbox

LINE = "  <!channel> <@U1> @everyone <b>a</b> &amp; *b* [c](https://d.example/e_f) `g` \\n :smile: 🙂🙂 é\t\r\n\n"
REPORT = "".join(f"{number}{LINE}" for number in range(90))
SLACK, TELEGRAM, DISCORD = "slack://T1/B2/c3", "tgram://123456789:abcdefg/42", "discord://1234/t0ken"


def units(text):
    return len(text.encode("utf-16-le")) // 2


def counted(title, count):
    assert count > 1
    return [f"{title} ({number}/{count})" for number in range(1, count + 1)]


def test_slack(chat, hook):
    assert chat(SLACK + "?format=markdown&overflow=truncate", message(REPORT, "<!here>")) == Sent()
    parts = [each.json["attachments"][0] for each in hook.requests]
    assert "".join(html.unescape(part["text"]) for part in parts) == REPORT
    assert [part["title"] for part in parts] == counted("&lt;!here&gt;", len(parts))
    assert all(units(part["text"]) <= 3000 for part in parts)
    assert all(b"<" not in each.body and each.json["mrkdwn"] is False for each in hook.requests)


def test_telegram(chat, hook):
    assert chat(TELEGRAM, message(REPORT, "<i>")) == Sent()
    texts = [each.json["text"] for each in hook.requests]
    titles, bodies = zip(*(text.split("\n", 1) for text in texts), strict=True)
    assert list(titles) == [f"<b>{title}</b>" for title in counted("&lt;i&gt;", len(texts))]
    plain = "".join(bodies).replace("<code>@everyone</code>", "@everyone").replace("<code>@U1</code>", "@U1")
    assert "<" not in plain and html.unescape(plain) == REPORT
    assert all(units(text) <= 4096 and "<code>@everyone" in text for text in texts)


@pytest.mark.parametrize("options", ["", "?thread=7"])
def test_discord(chat, hook, options):
    assert chat(DISCORD + options, message(REPORT)) == Sent()
    texts = [each.json["content"] for each in hook.requests]
    titles, bodies = zip(*(text.split("\n", 1) for text in texts), strict=True)
    assert list(titles) == counted("backup failed", len(texts))
    assert re.sub(r"\\(.)", r"\1", "".join(bodies)) == REPORT
    assert r"\*b\* \[c\](https://d.example/e_f)" in bodies[0]
    assert all(units(text) <= 2000 for text in texts)
    assert all(each.json["allowed_mentions"] == {"parse": []} for each in hook.requests)


def test_discord_pings_only_whom_the_address_names(chat, hook):
    assert chat(DISCORD + "?ping=<@77>", message("@everyone <@88>")) == Sent()
    assert hook.requests[0].json["allowed_mentions"] == {"parse": [], "users": ["77"], "roles": []}


def test_a_throttled_service_is_left_to_the_outbox(chat, hook):
    hook.statuses = [200, (429, {"Retry-After": "90"})]
    assert chat(DISCORD, message(REPORT)) == TryLater("it answered HTTP 429.", 90, 1)


def test_another_chat_service_gets_no_markup_or_mention(chat, hook):
    assert chat(f"mmost://127.0.0.1:{hook.port}/t0ken", message(REPORT)) == Sent()
    texts = [each.json["text"] for each in hook.requests]
    assert all(len(text.encode()) <= 4000 and "@everyone" not in text and "[c](" not in text for text in texts)
    assert "".join(texts).count("everyone") == 90


def test_ntfy_resumes_after_the_parts_that_arrived(hook):
    url, hook.statuses = f"ntfy://127.0.0.1:{hook.port}/t0ken?mode=private", [200, 503]
    assert send_to(message(REPORT), url=url) == TryLater("ntfy at 127.0.0.1: it answered HTTP 503.", None, 1)
    del hook.requests[1]
    assert send_to(message(REPORT), url=url, parts_sent=1) == Sent()
    parts = [each.json for each in hook.requests]
    assert "".join(part["message"] for part in parts) == REPORT
    assert [part["title"] for part in parts] == counted("backup failed", len(parts))
    assert all(len(part["message"].encode()) <= 4096 for part in parts)


def test_the_deadline_ends_a_trickle_and_keeps_the_count(hook, monkeypatch):
    monkeypatch.setattr("remit.channels.send.SERVICE_SECONDS", 6)
    hook.statuses = [200, Hook.TRICKLE]
    result = send_to(message(REPORT), url=f"ntfy://127.0.0.1:{hook.port}/t0ken?mode=private")
    assert result == TryLater("ntfy at 127.0.0.1: it did not answer within 6 s.", None, 1)
    assert hook.hung_up.wait(30)


def test_email_is_one_plain_message(capfd):
    body = REPORT * 9 + "\n.\nFrom me\n" + "long" * 999 + "\n"
    with Mailbox() as mailbox:
        assert send_to(message(body, "é\r\nBcc: x@example.com"), url=mailbox.url + "&format=html") == Sent()
    [mail] = mailbox.messages
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content() == re.sub(r"\r?\n", "\r\n", body)
    assert (mail["Subject"], mail["Bcc"], mail["X-Remit-Delivery"]) == ("é Bcc: x@example.com", None, "dlv_1")
    assert mailbox.recipients == [["team@example.com"]]
    assert capfd.readouterr() == ("", "")


def test_smtp_refusals(chat):
    with Mailbox("451 later", "550 never") as mailbox:
        assert chat(mailbox.url, message()) == TryLater("it answered SMTP 451.")
        assert chat(mailbox.url, message()) == Rejected("it answered SMTP 550.")


def test_an_address_that_apprise_cannot_use():
    result = send_to(url="${CHAT}", secrets={"CHAT": "nosuch://t0ken"})
    assert isinstance(result, Rejected) and "t0ken" not in result.why
