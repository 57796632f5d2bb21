"""`remit init`, which writes a commented manifest from a recipe."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from remit.cli.options import Json
from remit.cli.terminal import Terminal
from remit.manifest.recipes import NAMES, Recipe, get_recipe, list_recipes
from remit.model.advice import Command, next_step
from remit.model.errors import BadInput

RecipeName = Annotated[str, typer.Argument(metavar="[RECIPE]", help=f"One of: {', '.join(NAMES)}.")]
File = Annotated[Path, typer.Option("--file", help="Where to write it. A file that exists is never replaced.")]
Listing = Annotated[bool, typer.Option("--list", help="Describe the recipes, and write nothing.")]


def init(
    name: RecipeName = NAMES[0], file: File = Path("remit.yaml"), listing: Listing = False, as_json: Json = False
) -> None:
    """Nothing is applied or run. With no recipe named, it writes a nightly backup of this folder."""
    out = Terminal(as_json)
    if listing and as_json:
        out.print_json([vars(recipe) for recipe in list_recipes()])
    elif listing:
        for recipe in list_recipes():
            out.print_line((f"{recipe.name:<10}", "bold"), f"{recipe.title}. {recipe.summary}")
    else:
        _write(recipe := get_recipe(name), file)
        if as_json:
            out.print_json({"recipe": recipe.name, "file": str(file), "lines_to_change": recipe.lines_to_change})
        else:
            _print_next_steps(out, recipe, file)


def _write(recipe: Recipe, file: Path) -> None:
    try:
        with file.open("x", encoding="utf-8") as manifest:
            manifest.write(recipe.text)
    except OSError as error:
        raise BadInput(f"{file} was not written: {error.strerror}. Choose another place with --file.") from None


def _print_next_steps(out: Terminal, recipe: Recipe, file: Path) -> None:
    out.print_line(f"Wrote {file}. {recipe.title}. {recipe.summary}")
    if lines := [f"line {number}" for number in recipe.lines_to_change]:
        out.print_line(f"First edit what is marked CHANGE: {', '.join(lines)}.")
    out.print_line(next_step("To review it and start it", Command("up", shlex.quote(str(file)))))
    out.print_line(next_step("For the other recipes", Command("init", options="--list")))
