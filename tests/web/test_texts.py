import pytest

from remit.model.outcome import Outcome, Reason, Refusal
from remit.model.outcome_advice import explain
from remit.model.refusals import Accepted, judged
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
        ("Its event is in: remit webhook job --event ab12", "<code>remit webhook job --event ab12</code>"),
        ("To go on: remit approve job && remit serve", "<code>remit approve job &amp;&amp; remit serve</code>"),
    ],
)
def test_a_command_becomes_a_link_where_a_page_does_the_same(said, shown):
    assert shown in message(said)


@pytest.mark.parametrize(
    ("said", "read"),
    [
        ("It has not finished. Wait, or: remit cancel ab12", "It has not finished. Wait, or cancel it on its page."),
        ("To allow it: remit allow ab12", "To allow it, go to the inbox."),
        (
            "To allow it: remit approve job --allow-write '/a. b' && remit resume job",
            "To allow it, review the task, then resume it on its page.",
        ),
        (
            "A is not set (type: remit secret set A). Then: remit run job",
            "A is not set (set the secret A). Then, run it from its page.",
        ),
        ("It is stored (to replace it: remit secret set A).", "It is stored (to replace it, set the secret A)."),
        ("To replace it: printenv A | remit secret set A", "To replace it, set the secret A."),
        ("Keep it with: remit secret set A", "Keep it as a secret."),
    ],
)
def test_advice_for_a_terminal_reads_as_a_sentence(said, read):
    assert message(said).striptags() == read


def test_no_reason_for_a_runs_end_sends_its_reader_to_a_terminal():
    advice = [message(explain(Outcome(reason), "job", "ab12", is_agent=True)).striptags() for reason in Reason]
    assert [each for each in advice if "remit " in each or "--" in each] == []


@pytest.mark.parametrize(
    "refusal",
    [
        Refusal("write", "/srv/a. b: `c` <d>.log", "/srv/a. b: `c` <d>.log"),
        Refusal("write", "/srv/r-2030.csv", "/srv/r-*.csv"),
        Refusal("host", "a.example:443", "a.example"),
        Refusal("socket", "@bus", "@bus"),
        Refusal("listen", "127.0.0.1:8080", "8080"),
        Refusal("processes", "processes", "processes"),
        Refusal("signal", "4321"),
    ],
)
def test_the_advice_for_a_denied_success_has_links_for_both_ways_out(refusal):
    outcome = judged(Outcome(exit_code=0, refusals=(refusal,)), Accepted())
    shown = message(explain(outcome, "job", "ab12", is_agent=False))
    last = "To allow it, review the task." if refusal.allow else "No narrow grant would mend that. Change the task."
    assert shown.striptags().endswith(
        f"If its work is done without that, review the task and ignore the refusal. {last}"
    )
    assert shown.count("<a ") == 2 and "<d>" not in shown and "remit " not in shown.striptags()
