import pytest

from remit.web.markdown import markdown
from remit.web.messages import message


@pytest.mark.parametrize(
    "text",
    ["|" + "a|" * 250 + "\n|" + "-|" * 250 + "\n" + "x\n" * 260, f"[a]: https://{'x' * 2000}\n\n" + "[a] " * 500],
    ids=["table", "references"],
)
def test_markdown_does_not_multiply(text):
    assert len(markdown(text)) < 4 * len(text)


def test_an_ordinary_table_is_one():
    assert markdown("| a | b |\n|---|--:|\n" + "| 1 | 2 |\n" * 300).count("<td>") == 600


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("It failed. Read the transcript: remit logs ab12", ">Read the transcript</a>."),
        ("It is paused. To go on: remit resume job", 'To go on, <a href="/tasks/job"'),
        ("Start one: remit serve", "Start one: <code>remit serve</code>"),
        ("It ended with: oh: remit approve job <b>", "oh: remit approve job &lt;b&gt;"),
    ],
)
def test_a_command_becomes_a_link_where_a_page_does_the_same(said, shown):
    assert shown in message(said)
