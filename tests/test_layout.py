"""The source stays easy to find one's way in, and the architecture page stays true to it."""

import ast
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src/remit"
MODULES = [path for path in SOURCE.rglob("*.py") if not path.name.startswith("__")]
PAGE = (ROOT / "docs/architecture.md").read_text()


def test_the_architecture_page_has_each_package():
    rows = [line.split("|")[1] for line in PAGE.splitlines() if line.startswith("| `")]
    listed = {name for row in rows for name in re.findall(r"`(\w+)`", row)}
    assert listed == {path.relative_to(SOURCE).parts[0].removesuffix(".py") for path in MODULES}


def test_each_file_that_the_architecture_page_names_exists():
    named = re.findall(r"`(\w+/[\w/.]*\w)`", PAGE)
    assert named and [name for name in named if not ((SOURCE / name).exists() or (ROOT / name).exists())] == []


def test_no_package_is_wide():
    assert [folder for folder, count in Counter(path.parent for path in MODULES).items() if count > 32] == []


def test_no_two_classes_share_a_name():
    nodes = (node for path in MODULES for node in ast.parse(path.read_text()).body)
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
