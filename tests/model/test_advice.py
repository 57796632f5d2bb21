"""Advice is data: its steps outlast joining, masking and storing, and no other text can pass for one."""

import ast
import pickle
import re
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest
import typer

import remit
from remit.cli.command_table import COMMANDS
from remit.model.advice import (
    Command,
    Verb,
    join_lines,
    linked_step,
    list_commands,
    next_step,
    rewrite,
    split_lines,
    steps_to_json,
    terminal_only,
    with_stored_steps,
)
from remit.model.messages.page_links import list_message_links
from remit.model.secrets.masking import Mask

APPROVE, RESUME = Command("approve", "job", "--allow-read /srv/hunter2-hunter2"), Command("resume", "job")
MESSAGE = "It stopped. " + next_step("To go on", APPROVE, RESUME) + terminal_only(" Or add --yes.")


def test_it_reads_as_commands_at_a_terminal():
    assert MESSAGE == (
        "It stopped. To go on: remit approve job --allow-read /srv/hunter2-hunter2 && remit resume job Or add --yes."
    )


def test_steps_outlast_joining_splitting_and_pickling():
    lines = split_lines(pickle.loads(pickle.dumps(join_lines(["one\ntwo", "Three. " + MESSAGE, ""]))))
    assert lines == ["one", "two", f"Three. {MESSAGE}", ""]
    assert [list_commands(line) for line in lines] == [[], [], [APPROVE, RESUME], []]


def test_steps_outlast_storing_unless_the_text_has_changed():
    stored = steps_to_json(MESSAGE)
    assert with_stored_steps(str(MESSAGE), stored).parts == MESSAGE.parts
    assert list_commands(with_stored_steps("Something else, and longer. " + str(MESSAGE), stored)) == []


def test_a_secret_is_masked_in_the_steps_too():
    masked = rewrite(MESSAGE, Mask({"KEY": "hunter2-hunter2"}))
    assert len(list_commands(masked)) == 2 and "hunter2" not in masked + repr(steps_to_json(masked))


def test_a_secret_that_spans_two_parts_leaves_plain_text():
    masked = rewrite(MESSAGE, Mask({"KEY": "stopped. To go"}))
    assert list_commands(masked) == [] and "stopped" not in masked


def test_a_message_gets_each_page_once_if_the_pages_have_an_address():
    message = join_lines([MESSAGE, next_step("Or", RESUME), linked_step("Start one", Command("serve"))])
    assert list_message_links(message, None, "t1", "r1") == []
    assert list_message_links(message, "https://remit.example", "t1", "r1") == [
        ("See the run", "https://remit.example/runs/r1"),
        ("Review the task", "https://remit.example/tasks/job/review"),
        ("Resume it on its page", "https://remit.example/tasks/job"),
    ]
    assert list_message_links(str(message), "http://a", "t1", None) == [("See the task", "http://a/tasks/t1")]


@pytest.mark.parametrize("verb", get_args(Verb))
def test_each_verb_is_a_command(verb):
    name, _, subcommand = verb.partition(" ")
    module, _, target = COMMANDS[name].target.partition(":")
    found = getattr(import_module(f"remit.cli.commands.{module}"), target)
    assert subcommand in (typer.main.get_group(found).commands if isinstance(found, typer.Typer) else [""])


def test_no_message_spells_out_a_command():
    """A command is a `Command`, or else a mention between backticks. Docstrings and help texts are not messages."""
    spelt_out = []
    for path in Path(remit.__file__).parent.rglob("*.py"):
        if "remit " not in (source := path.read_text()):
            continue
        nodes = list(ast.walk(ast.parse(source)))
        exempt = [node.value for node in nodes if isinstance(node, ast.Expr) or getattr(node, "arg", "") == "help"]
        texts = [node for node in nodes if isinstance(node, ast.Constant) and node not in exempt]
        spelt_out += [f"{path}:{node.lineno}" for node in texts if re.search(r"(^|[:(] ?)remit [a-z]", str(node.value))]
    assert spelt_out == []
