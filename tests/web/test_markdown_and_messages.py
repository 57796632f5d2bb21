import pytest

from remit.model.advice import Command, ask_to_set_secrets, join_lines, linked_step, next_step, step_then, terminal_only
from remit.model.outcome import Outcome, Reason, Refusal
from remit.model.outcome_advice import explain_outcome
from remit.model.refusals import AcceptedRefusals, judge_refusals
from remit.web.markdown import markdown
from remit.web.messages import render_message as message


@pytest.mark.parametrize(
    "text",
    ["|" + "a|" * 250 + "\n|" + "-|" * 250 + "\n" + "x\n" * 260, f"[a]: https://{'x' * 2000}\n\n" + "[a] " * 500],
    ids=["table", "references"],
)
def test_markdown_does_not_multiply(text):
    assert len(markdown(text)) < 4 * len(text)


def test_an_ordinary_table_is_one():
    assert markdown("| a | b |\n|---|--:|\n" + "| 1 | 2 |\n" * 300).count("<td>") == 600


SERVE, APPROVE, RESUME = Command("serve"), Command("approve", "job", "--allow-write '/a. b'"), Command("resume", "job")


@pytest.mark.parametrize(
    ("advice", "shown"),
    [
        ("It failed. " + linked_step("Read the transcript", Command("logs", "ab12")), ">Read the transcript</a>."),
        ("It is paused. " + next_step("To go on", RESUME), 'To go on, <a href="/tasks/job"'),
        (linked_step("Start one", SERVE), "Start one: <code>remit serve</code>"),
        (
            linked_step("It is in", Command("webhook", "job", "--event ab12", needs_terminal=True)),
            "<code>remit webhook job --event ab12</code>",
        ),
        (next_step("To go on", RESUME, SERVE), "<code>remit resume job &amp;&amp; remit serve</code>"),
        (next_step("To find <b>", Command("show", '"><b>')), 'To find &lt;b&gt;, <a href="/tasks/%22%3E%3Cb%3E"'),
        (next_step("To see <b>", Command("show", "job")), 'title="remit show job">See &lt;b&gt;</a>.'),
    ],
)
def test_a_command_becomes_a_link_where_a_page_does_the_same(advice, shown):
    assert shown in message(advice) and "<b>" not in message(advice)


def test_text_that_only_looks_like_advice_stays_text():
    assert message("To go on: remit resume job <b>") == "<p>To go on: remit resume job &lt;b&gt;</p>"


@pytest.mark.parametrize(
    ("advice", "read"),
    [
        (step_then("Wait, or", Command("cancel", "ab12")), "Wait, or cancel it on its page."),
        (next_step("To allow it", Command("allow", "ab12")), "To allow it, go to the inbox."),
        (next_step("To allow it", APPROVE, RESUME), "To allow it, review the task, then resume it on its page."),
        (next_step("To review it", APPROVE), "Review it."),
        (next_step("To enable it", Command("enable", "job")), "Enable it."),
        (next_step("To run it now", Command("run", "job")), "Run it now."),
        (next_step("To stop everything", Command("halt")), "To stop everything, use the halt switch."),
        (linked_step("See them all", Command("user list")), "See them all."),
        ("A is not set " + ask_to_set_secrets("A") + ".", "A is not set (set the secret A)."),
        ("It was widened." + terminal_only(" To undo that: --deny-delete"), "It was widened."),
    ],
)
def test_advice_for_a_terminal_reads_as_a_sentence(advice, read):
    assert message(advice).striptags() == read


def test_buttons_stand_for_the_steps_that_decide():
    advice = join_lines(["It waits.", next_step("To allow it", Command("allow", "ab12")), next_step("Then", RESUME)])
    assert message(advice, has_buttons=True).striptags() == "It waits.Then, resume it on its page."


def test_no_reason_for_a_runs_end_sends_its_reader_to_a_terminal():
    advice = [message(explain_outcome(Outcome(reason), "job", "ab12", is_agent=True)).striptags() for reason in Reason]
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
    outcome = judge_refusals(Outcome(exit_code=0, refusals=(refusal,)), AcceptedRefusals())
    shown = message(explain_outcome(outcome, "job", "ab12", is_agent=False))
    last = "To allow it, review the task." if refusal.allow else "No narrow grant would mend that. Change the task."
    assert shown.striptags().endswith(
        f"If its work is done without that, review the task and ignore the refusal. {last}"
    )
    assert shown.count("<a ") == 2 and "<d>" not in shown and "remit " not in shown.striptags()


def test_the_button_for_a_missed_slot_stands_for_its_step(world, person):
    world.enabled(schedule="daily at 9:00")
    world.advance(hours=12)
    world.fire_due()
    for path in ("/inbox", f"/runs/{world.runs()[-1]['id']}"):
        page = person.get(path)
        assert "No scheduler was running" in page and 'title="remit run job --missed"' not in page


def test_only_a_question_is_quoted_as_markdown():
    text = "job asks:\n│ Which **region**? <img src=x>"
    assert "<strong>region</strong>? &lt;img" in message(text, quotes_markdown=True)
    assert "**region**" in message(text)


def test_the_inbox_quotes_output_without_its_colour_codes(world, person):
    shell = r"printf '\033[31mdisk full\033[0m\n\033[0m\n'; exit 3"
    world.enable_all(job={"shell": shell}, child={"after": {"task": "job", "on": "failure"}, "approval": "required"})
    world.run()
    inbox = person.get("/inbox")
    assert "It ended with: disk full<" in inbox
    assert "job said:" in inbox
    assert "[0m" not in inbox
