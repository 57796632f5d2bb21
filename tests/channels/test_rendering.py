"""Reports, output, links and files, as each service receives them."""

import html
import random
import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from remit.channels.port import Attachment, Rejected, Sent
from remit.channels.rendering.parts import render_parts
from remit.channels.rendering.services import ZERO_WIDTH_SPACE, MattermostMarkup, TelegramMarkup
from remit.model.delivery import BodyFormat
from tests.channels.sending import message, send_to
from tests.support.receivers import Mailbox

SLACK, TELEGRAM, DISCORD = "slack://T1/B2/c3", "tgram://123456789:abcdefg/42", "discord://1234/t0ken"
MATTERMOST, NTFY = "mmost://127.0.0.1:PORT/t0ken", "ntfy://127.0.0.1:PORT/t0ken?mode=private"
TEXT = "## Yesterday\n\n- **Cart**: 3 < 4 in `a_b`, see [the log](https://d.example/e)\n- \x1b[31mred\x1b[0m"
REPORT = replace(message(TEXT, "digest"), format=BodyFormat.MARKDOWN)
LINKS = [("Go to the inbox", "https://remit.example/inbox"), ("See the run", "https://remit.example/runs/1")]
CSV = Attachment("sales.csv", b"day,sum\n1,2\n")


@pytest.fixture
def received(chat, hook):
    def send(address, what):
        assert chat(address.replace("PORT", str(hook.port)), what) == Sent()
        [payload] = (request.json for request in hook.requests)
        payload = payload.get("attachments", [payload])[0]
        return payload.get("text") or payload.get("content") or payload["message"]

    return send


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        (SLACK, "*Yesterday*\n\n• *Cart*: 3 &lt; 4 in `a_b`, see <https://d.example/e|the log>\n• red"),
        (DISCORD, "digest\n## Yesterday\n\n- **Cart**: 3 \\< 4 in `a_b`, see [the log](https://d.example/e)\n- red"),
        (NTFY, "Yesterday\n\n• Cart: 3 < 4 in a_b, see the log (https://d.example/e)\n• red"),
        (
            MATTERMOST,
            "**digest**\n\n## Yesterday\n\n- **Cart**: 3 &lt; 4 in `a_b`, see [the log](https://d.example/e)\n- red",
        ),
        (
            TELEGRAM,
            "<b>digest</b>\n<b>Yesterday</b>\n\n• <b>Cart</b>: 3 &lt; 4 in <code>a_b</code>, "
            'see <a href="https://d.example/e">the log</a>\n• red',
        ),
    ],
)
def test_a_report_has_the_services_own_markup(received, address, expected):
    assert received(address, REPORT) == expected


@pytest.mark.parametrize("body_format", BodyFormat)
@pytest.mark.parametrize("address", [SLACK, MATTERMOST])
def test_mentions_stay_disarmed(received, hook, address, body_format):
    body = "@channel **@here** `@all` <!everyone> <@U1> &#64;channel [@channel](https://a.example)\n```\n@here\n```"
    text = received(address, replace(message(body), format=body_format))
    is_literal = (sent := hook.requests[0].json).get("mrkdwn") is False and "link_names" not in sent
    assert not re.search(r"<[!@]\w", text) and (is_literal or not re.search("@(channel|here|all)", text))


def test_a_commands_output_stays_literal(received):
    output = "# not a heading\n*.log   12 __init__.py\n```\n[a](b) \x1b[1;32mok\x1b[m\x1b]0;title\x07"
    text = received(MATTERMOST, replace(message(output), format=BodyFormat.OUTPUT))
    assert MarkdownIt().parse(text)[-1].content == "# not a heading\n*.log   12 __init__.py\n```\n[a](b) ok\n"


def test_any_plain_text_is_shown_as_it_is_written():
    chance = random.Random(1)
    for _ in range(300):
        text = "".join(chance.choices([*"*_`~[]()<>#-+=!\\|&.a1", " a", "&amp;", "\na"], k=12)).strip()
        [(_, rendered)] = render_parts(message(text, ""), MattermostMarkup())
        shown = MarkdownIt().enable(["strikethrough", "table"]).render(rendered).replace(ZERO_WIDTH_SPACE, "")
        assert html.unescape(shown.removeprefix("<p>").removesuffix("</p>\n")) == text


def test_each_part_of_a_long_report_has_whole_markup():
    body = "**" + "bold words " * 900 + "end**\n\n```\n" + "a < b\n" * 2000 + "```"
    parts = [text for _, text in render_parts(replace(REPORT, body=body), TelegramMarkup())]
    assert len(parts) > 4 and "".join(parts).count("a &lt; b") == 2000
    for text in parts:
        assert len(text) <= 4096 and all(text.count(f"<{tag}>") == text.count(f"</{tag}>") for tag in ("b", "pre"))


def test_ntfy_gets_a_button_for_each_page(received, hook):
    received(NTFY, replace(message(), links=LINKS))
    headers = hook.requests[0].headers
    assert headers["x-actions"] == "; ".join(f"view, {words}, {url}" for words, url in LINKS)
    assert headers["x-click"] == LINKS[0][1]


def test_a_mail_has_the_report_as_html_and_as_written_with_its_files(chat):
    with Mailbox() as mailbox:
        assert chat(mailbox.url, replace(REPORT, files=[CSV], links=LINKS)) == Sent()
    [mail] = mailbox.messages
    assert "<strong>Cart</strong>" in (page := mail.get_body(["html"]).get_content()) and LINKS[1][1] in page
    assert "- **Cart**" in mail.get_body(["plain"]).get_content()
    files = [(each.get_filename(), each.get_payload(decode=True)) for each in mail.iter_attachments()]
    assert files == [(CSV.name, CSV.content)]


@pytest.mark.parametrize("address", [TELEGRAM, DISCORD, NTFY])
def test_a_file_follows_the_text(chat, hook, address):
    assert chat(address.replace("PORT", str(hook.port)), replace(message(), files=[CSV])) == Sent()
    text, file = hook.requests
    assert b"disk is full" in text.body and CSV.content in file.body and CSV.name in file.path + file.body.decode()


def test_a_service_that_takes_no_files_is_told_which_were_left_out(received):
    assert received(SLACK, replace(message(), files=[CSV])).endswith("this channel takes no files: sales.csv.")


@pytest.mark.parametrize("kind", ["webhook", "url"])
def test_a_refusal_holds_the_services_reason_and_no_credential(hook, kind):
    hook.status = (400, {}, b'{"ok": false, "description": "chat not found for /s3cr3t-t0ken"}')
    result = send_to(**{kind: f"{'http' if kind == 'webhook' else 'mmost'}://127.0.0.1:{hook.port}/s3cr3t-t0ken"})
    assert isinstance(result, Rejected) and result.why.endswith('HTTP 400. It said: "chat not found for /***"')
