from remit.model.advice import Command, linked_step, list_commands, next_step
from remit.operations.doctor.findings import split_problem_and_fix


def test_the_fix_of_a_split_message_keeps_its_steps():
    message = "The store is damaged. Move it aside. " + next_step("Or restore it", Command("restore", "FILE"))
    problem, fix = split_problem_and_fix(message, "Unused.")
    assert (problem, fix) == ("The store is damaged.", "Move it aside. Or restore it: remit restore FILE")
    assert list_commands(fix) == [Command("restore", "FILE")]


def test_a_message_of_one_sentence_gets_the_default_fix():
    for message in ("It is locked.", "It is locked"):
        assert split_problem_and_fix(message, Command("service status")) == ("It is locked.", "remit service status")


def test_a_step_is_never_cut_in_two():
    problem, fix = split_problem_and_fix(linked_step("Stop it. Then look", Command("list")))
    assert (list_commands(problem), fix) == ([Command("list")], "")
