"""Finds the script files that a task's commands name, by following the commands as a shell would.

Only the commands' own text is followed, and not what a script calls in turn.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING

from remit.engines.scripts import programs
from remit.engines.scripts.installed import is_installed_by_setup
from remit.engines.scripts.programs import ProgramSyntax
from remit.engines.scripts.read import ScriptReader, is_system_path
from remit.engines.scripts.words import CommandWord, ShellState, get_text
from remit.home import account_name
from remit.model.access.scripts import NamedScript
from remit.model.definition import Definition, ShellWork
from remit.model.request import Authority

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
_BRANCHES = ("if_statement", "elif_clause", "else_clause", "case_item", "for_statement", "while_statement")
_SEQUENCES = ("list", "pipeline", "negated_command")
_MAX_INLINE_SCRIPTS = 200


@dataclass
class CommandContents:
    """What a task's commands were found to run."""

    scripts: list[NamedScript] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    """What is run but cannot be known beforehand, as it is written: `$TOOL`, or a file that the command makes."""
    programs: set[str] = field(default_factory=set)
    """The name of every program that is run, the system's included."""
    redirections: list[str] = field(default_factory=list)
    """The files that output is redirected to, as far as their paths are known beforehand."""
    changed_paths: list[str] = field(default_factory=list)
    """The known paths that programs such as `mv` and `rm` are told to change."""


def find_scripts(definition: Definition, authority: Authority, reader: ScriptReader) -> CommandContents:
    """Find what a task's commands run. `reader` says which files may be looked at."""
    account = account_name()
    variables = {"HOME": authority.user_home, "PATH": authority.path, "USER": account, "LOGNAME": account}
    start = ShellState(None if definition.repository else definition.workspace, variables | dict(definition.env))
    finder = _ScriptFinder(reader, start.variables["PATH"])
    for step, work in definition.commands.items():
        finder.follow_step(step, work, start.copy())
    found = finder.finish()
    if definition.setup:
        installed = [named for named in found.scripts if is_installed_by_setup(named, authority.permissions, reader)]
        found.scripts = [named for named in found.scripts if named not in installed]
        found.unknown += (named.name for named in installed)
    return found


@cache
def _load_grammar() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


class _ScriptFinder:
    """Follows commands, keeping track of the folder and the variables, and notes each file that they run."""

    def __init__(self, reader: ScriptReader, first_path: str) -> None:
        self._reader = reader
        self._first_path = first_path
        self._step = ""
        self._steps: dict[tuple[str, tuple[str, ...]], dict[str, None]] = {}
        """The steps that run each script, by its name and search path."""
        self._contents = CommandContents()
        self._made_files: set[str | None] = set()
        self._functions: dict[str, Node | None] = {}
        """The body of each function, until it has been followed."""
        self._piped: list[CommandWord] = []
        """The files that `cat` is writing to the next command."""
        self._inline_scripts = 0

    def follow_step(self, step: str, work: ShellWork, shell: ShellState) -> None:
        self._step, self._functions = step, {}
        try:
            if isinstance(work.command, str):
                self._follow_text(CommandWord.literal(work.command), shell)
            else:
                self._follow_program(list(map(CommandWord.literal, work.command)), shell, [])
            for name in list(self._functions):
                self._follow_function(name, shell)
        except RecursionError:
            self._contents.unknown.append(f"what is nested deepest in `{step}`")

    def finish(self) -> CommandContents:
        self._contents.scripts = [NamedScript(*key, tuple(steps)) for key, steps in self._steps.items()]
        self._contents.unknown = list(dict.fromkeys(self._contents.unknown))
        return self._contents

    # The shell's grammar

    def _follow_text(self, code: CommandWord, shell: ShellState) -> None:
        from tree_sitter import Parser

        self._inline_scripts += 1
        if code.value is None or self._inline_scripts > _MAX_INLINE_SCRIPTS:
            self._contents.unknown.append(code.written)
        else:
            self._follow(Parser(_load_grammar()).parse(code.value.encode(errors="replace")).root_node, shell)

    def _follow(self, node: "Node", shell: ShellState, redirects: Sequence["Node"] = ()) -> None:
        if node.type == "command":
            self._follow_command(node, shell, [*node.children_by_field_name("redirect"), *redirects])
        elif node.type == "redirected_statement":
            own = node.children_by_field_name("redirect")
            if body := node.child_by_field_name("body"):
                self._follow(body, shell, [*own, *redirects])
            for redirect in own:
                self._follow(redirect, shell)
        elif node.type in _SEQUENCES:
            self._follow_sequence(node, shell, redirects)
        elif node.type == "function_definition" and (name := node.child_by_field_name("name")):
            self._functions[get_text(name)] = node.child_by_field_name("body")
        elif node.type in _BRANCHES:
            self._follow_branch(node, shell)
        else:
            inner = shell.copy() if node.type in _SUBSHELLS else shell
            for child in node.named_children:
                self._follow(child, inner)
            if node.type == "variable_assignment":
                _assign(node, shell)
            elif node.type == "file_redirect":
                self._note_redirection(node, shell)

    def _note_redirection(self, node: "Node", shell: ShellState) -> None:
        operators = {child.type for child in node.children}
        for target in node.children_by_field_name("destination")[:1]:
            path = shell.to_full_path(shell.expand(target))
            if operators & {">", ">|"}:
                self._made_files.add(path)
            if path and operators & {">", ">|", ">>", "&>", "&>>"}:
                self._contents.redirections.append(path)

    def _follow_sequence(self, node: "Node", shell: ShellState, redirects: Sequence["Node"]) -> None:
        """Follow a list or a pipeline. The grammar hangs the last command's redirections on all of it."""
        later: list[Node] = []
        while node.type in _SEQUENCES and node.children:  # a long list is nested as deep as it is long
            node, *rest = node.children
            later += reversed(rest)
        *others, last = node, *reversed(later)
        for part in others:
            if part.is_named:
                self._follow(part, shell)
            elif part.type != "|":
                self._piped = []
        self._follow(last, shell, redirects)
        self._piped = []

    def _follow_branch(self, node: "Node", shell: ShellState) -> None:
        inner = shell.copy()
        if variable := node.child_by_field_name("variable"):
            inner.set_variable(get_text(variable), None)
        for child in node.named_children:
            if child.type in ("elif_clause", "else_clause"):
                inner.keep_common(shell)
            self._follow(child, inner)
        shell.keep_common(inner)

    def _follow_function(self, name: str, shell: ShellState) -> None:
        body, self._functions[name] = self._functions[name], None
        if body:
            self._follow(body, shell)

    def _follow_command(self, node: "Node", shell: ShellState, redirects: Sequence["Node"]) -> None:
        stdin, self._piped, own = self._piped, [], shell.copy()
        for child in node.named_children:
            self._follow(child, own if child.type == "variable_assignment" else shell)
        name = node.child_by_field_name("name")
        parts = [*(name.children if name else ()), *node.children_by_field_name("argument")]
        for redirect in redirects:
            if targets := redirect.children_by_field_name("destination"):
                parts += targets[1:]  # the grammar takes the arguments that follow for further targets
                if redirect.children[0].type == "<":
                    stdin = shell.expand_to_words(targets[0])
        words = [word for part in parts for word in shell.expand_to_words(part)]
        if words and not self._follow_builtin(words, shell):
            self._follow_program(words, own, stdin)
        is_piped_cat = words and words[0].value == "cat" and node.next_sibling and node.next_sibling.type == "|"
        self._piped = [word for word in words[1:] if not _is_option(word)] if is_piped_cat else []

    def _follow_builtin(self, words: list[CommandWord], shell: ShellState) -> bool:
        """Follow a command that the shell carries out itself, and return whether it was one."""
        name, operands = words[0].value, [word for word in words[1:] if word.value not in ("--", "-P", "-L")]
        if name in self._functions:
            self._follow_function(name, shell)
        elif name in ("cd", "pushd"):
            target = operands[0].value if operands else shell.variables.get("HOME")
            shell.change_folder(None if target == "-" else target)
        elif name == "popd":
            shell.change_folder(None)
        elif name in (".", "source") and operands:
            self._add_file(operands[0], shell)
        elif name == "eval":
            values = [word.value for word in operands if word.value is not None]
            code = " ".join(values) if len(values) == len(operands) else None
            self._follow_text(CommandWord(" ".join(word.written for word in words), code), shell)
        elif name == "trap":
            if operands[1:] and operands[0].value and not _is_option(operands[0]):
                self._follow_text(operands[0], shell.copy())
        else:
            return name in programs.BUILTINS
        return True

    # What programs do with their arguments

    def _follow_program(self, words: list[CommandWord], shell: ShellState, stdin: list[CommandWord]) -> None:
        if not words:
            return
        program, *arguments = words
        name = os.path.basename(program.written.strip("\"'") if program.value is None else program.value)
        self._contents.programs.add(name)
        is_local = self._add_program(program, name, shell)
        if syntax := programs.WRAPPERS.get(name):
            self._follow_wrapper(syntax, arguments, shell, stdin)
        elif syntax := programs.find_interpreter(name):
            self._follow_interpreter(syntax, arguments, shell, stdin)
        elif syntax := programs.SCRIPT_BY_OPTION.get(name):
            while arguments:
                arguments = self._read_options(syntax, arguments, shell)[1][1:]
        elif name in programs.SCRIPT_BY_SUFFIX:
            if script := next(filter(_has_script_suffix, arguments), None):
                self._add_file(script, shell)
        elif name == "find":
            for index, word in enumerate(arguments):
                if word.value in ("-exec", "-execdir"):
                    command = takewhile(lambda each: each.value not in (";", "+"), arguments[index + 1 : index + 10])
                    self._follow_program(list(command), shell.copy(), [])
        elif is_local:
            self._follow_local_wrapper(arguments, shell)
        if changed := programs.CHANGED_OPERANDS.get(name):
            operands = [word.value for word in arguments if not _is_option(word)]
            self._contents.changed_paths += filter(None, map(shell.to_full_path, operands[changed]))
        if option := programs.OUTPUT_OPTIONS.get(name):
            for word, target in pairwise(words):
                if _is_option(word) and word.written.endswith((option[1], "--output")):
                    self._made_files.add(shell.to_full_path(target.value))

    def _follow_wrapper(
        self, syntax: ProgramSyntax, arguments: list[CommandWord], shell: ShellState, stdin: list[CommandWord]
    ) -> None:
        rest = self._read_options(syntax, arguments, shell)[1]
        if syntax.subcommand and not (rest and rest[0].value == syntax.subcommand):
            return
        for _ in range(syntax.operands + bool(syntax.subcommand)):
            rest = self._read_options(syntax, rest[1:], shell)[1]
        while rest and (assignment := rest[0].written.strip("\"'").partition("="))[1] and assignment[0].isidentifier():
            shell.set_variable(assignment[0], rest[0].value and rest[0].value.partition("=")[2])
            rest = rest[1:]
        if syntax.subcommand and rest and _has_script_suffix(rest[0]):
            self._add_file(rest[0], shell)
        else:
            self._follow_program(rest, shell, stdin)

    def _follow_interpreter(
        self, syntax: ProgramSyntax, arguments: list[CommandWord], shell: ShellState, stdin: list[CommandWord]
    ) -> None:
        options, rest = self._read_options(syntax, arguments, shell)
        if not options.keys().isdisjoint(f"{syntax.final} {syntax.script}".split()):
            return
        if syntax is programs.PYTHON and "-m" in options:
            self._add_module(options["-m"], shell)
        elif syntax is programs.SHELL and "-c" in options:
            for code in rest[:1]:
                self._follow_text(code, shell)
        else:
            is_from_stdin = not rest or "-" in options or (syntax is programs.SHELL and "-s" in options)
            for script in stdin if is_from_stdin else rest[:1]:
                self._add_file(script, shell)

    def _follow_local_wrapper(self, arguments: list[CommandWord], shell: ShellState) -> None:
        """Follow a local script's first argument, or what comes after its `--`, if that looks like a script to run."""
        values = [word.value for word in arguments]
        rest = arguments[values.index("--") + 1 :] if "--" in values else arguments
        if not (rest and (value := rest[0].value)):
            return
        path = shell.to_full_path(value) if "/" in value else None
        is_interpreted = programs.find_interpreter(os.path.basename(value)) and any(map(_has_script_suffix, rest[1:2]))
        if is_interpreted or (path and self._reader.is_executable_script(path)):
            self._follow_program(rest, shell, [])

    def _read_options(
        self, syntax: ProgramSyntax, arguments: list[CommandWord], shell: ShellState
    ) -> tuple[dict[str, str | None], list[CommandWord]]:
        """Act on the options that come first. Return them with their values, and the arguments that are left."""
        options: dict[str, str | None] = {}
        valued = f"{syntax.valued} {syntax.script} {syntax.command} {syntax.folder}".split()
        words = arguments[::-1]
        while words and _is_option(words[-1]) and (word := words.pop()).value != "--":
            for option, attached in _split_option(word, [*valued, *syntax.attached.split(), *syntax.final.split()]):
                value = attached or (words.pop() if option in valued and words else CommandWord("", None))
                options[option] = value.value
                if option in syntax.script.split() and value.value != "-":
                    self._add_file(value, shell)
                elif option in syntax.command.split():
                    self._follow_text(value, shell)
                elif option in syntax.folder.split():
                    shell.change_folder(value.value)
                if option in f"{syntax.final} {syntax.command}".split() or (syntax, option) == (programs.PYTHON, "-m"):
                    return options, []
        return options, words[::-1]

    # The files that they name

    def _add_program(self, word: CommandWord, name: str, shell: ShellState) -> bool:
        """Note a program, unless it is installed software. Return whether it was noted."""
        if word.value is None or "/" in word.value:
            path = shell.to_full_path(word.value)
            if path and (programs.is_launcher(name) or path.startswith("/usr/local/")) and self._reader.is_binary(path):
                return False
            return self._add_file(word, shell)
        search_path = shell.variables.get("PATH", self._first_path)  # a part that is unknown is most often an addition
        folders = [shell.to_full_path(folder or ".") for folder in search_path.split(":")]
        named = NamedScript(word.value, tuple(dict.fromkeys(filter(None, folders))))
        if word.value and not programs.is_launcher(name) and self._reader.may_be_script(named):
            self._steps.setdefault((named.name, named.search_path), {})[self._step] = None
            return True
        return False

    def _add_file(self, word: CommandWord, shell: ShellState) -> bool:
        """Note a file that is run, unless it is the system's. Return whether it was noted."""
        if (path := shell.to_full_path(word.value)) is None or path in self._made_files:
            self._contents.unknown += [word.written] if word.written else []
        elif not is_system_path(path) and path not in ("/dev/stdin", os.devnull):
            self._steps.setdefault((path, ()), {})[self._step] = None
            return True
        return False

    def _add_module(self, module: str | None, shell: ShellState) -> None:
        """Note the file of `python -m MODULE`, if it lies in the current folder."""
        stem = (module or "").replace(".", "/")
        for path in filter(None, map(shell.to_full_path, (f"{stem}/__main__.py", f"{stem}.py") if stem else ())):
            if self._reader.is_file(path):
                self._add_file(CommandWord.literal(path), shell)
                return


def _assign(node: "Node", shell: ShellState) -> None:
    name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
    if name:
        is_plain = node.children[1].type == "="
        shell.set_variable(get_text(name), (shell.expand(value) if value else "") if is_plain else None)


def _is_option(word: CommandWord) -> bool:
    return (word.written if word.value is None else word.value).startswith(("-", "+"))


def _has_script_suffix(word: CommandWord) -> bool:
    return not _is_option(word) and (word.value or word.written.strip("\"'")).endswith(programs.SCRIPT_SUFFIXES)


def _split_option(word: CommandWord, taking_the_rest: list[str]) -> list[tuple[str, CommandWord | None]]:
    """Split a word such as `-eo`, `-n5` or `--file=x` into its options, each with any value that is in the word."""

    def make_value(rest: str) -> CommandWord | None:
        return CommandWord(rest, None if word.value is None else rest) if rest else None

    text = word.written if word.value is None else word.value
    if text == "-" or text.startswith("--"):
        option, _, value = text.partition("=")
        return [(option, make_value(value))]
    options: list[tuple[str, CommandWord | None]] = []
    for end, letter in enumerate(text[1:], 2):
        if f"-{letter}" in taking_the_rest:
            return [*options, (f"-{letter}", make_value(text[end:]))]
        options.append((f"-{letter}", None))
    return options
