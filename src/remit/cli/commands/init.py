"""`remit init`, which writes a commented manifest from a recipe."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from remit.cli.options import Json
from remit.cli.terminal import Terminal
from remit.manifest.recipes import NAMES, get_recipe, list_recipes
from remit.model.errors import BadInput

RecipeName = Annotated[str, typer.Argument(metavar="[RECIPE]", help=f"One of: {', '.join(NAMES)}.")]
File = Annotated[Path, typer.Option("--file", help="Where to write it. A file that exists is never replaced.")]
Listing = Annotated[bool, typer.Option("--list", help="Describe the recipes, and write nothing.")]


def init(
    name: RecipeName = NAMES[0], file: File = Path("remit.yaml"), listing: Listing = False, as_json: Json = False
) -> None:
    """Nothing is applied or run. With no recipe named, it writes a nightly backup of this folder."""
    out = Terminal(as_json)
    if listing:
        return _print_recipes(out, as_json=as_json)
    recipe = get_recipe(name)
    try:
        with file.open("x", encoding="utf-8") as manifest:
            manifest.write(recipe.text)
    except OSError as error:
        raise BadInput(f"{file} was not written: {error.strerror}. Choose another place with --file.") from None
    if as_json:
        return out.print_json({"recipe": recipe.name, "file": str(file), "lines_to_change": recipe.lines_to_change})
    out.print_line(f"Wrote {file}. {recipe.title}. {recipe.summary}")
    if lines := recipe.lines_to_change:
        out.print_line(
            f"First edit what is marked CHANGE, on line{'s' * bool(lines[1:])} {', '.join(map(str, lines))}."
        )
    out.print_line(f"To review it and start it: remit up {shlex.quote(str(file))}")
    out.print_line("For the other recipes: remit init --list")


def _print_recipes(out: Terminal, *, as_json: bool) -> None:
    if as_json:
        return out.print_json([vars(recipe) for recipe in list_recipes()])
    for recipe in list_recipes():
        out.print_line((f"{recipe.name:<10}", "bold"), f"{recipe.title}. {recipe.summary}")
