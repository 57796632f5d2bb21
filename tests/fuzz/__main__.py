"""Fuzz one parser, guided by coverage. It needs atheris, which the tests do not.

    python -m tests.fuzz TARGET SECONDS [FOLDER]

It stops at the first input that fails or takes over 2 s of processor time, and saves it in FOLDER, where a later run
also finds the corpus. Once it is mended, add the input to the target's ONCE_FAILED.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from tests.fuzz.mutations import as_changed_tree
from tests.fuzz.targets import NAMES, as_bytes, target_named

GUIDED_BY = ["remit", "cronsim", "h11", "idna"]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__.splitlines()[0])
    parser.add_argument("target", choices=NAMES)
    parser.add_argument("seconds", type=int)
    parser.add_argument("folder", nargs="?", type=Path)
    asked = parser.parse_args()
    try:
        import atheris
    except ImportError:
        sys.exit("This needs atheris: pip install atheris")
    folder = (asked.folder or Path(tempfile.mkdtemp(prefix="remit-fuzz-"))).resolve() / asked.target
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    root = Path(tempfile.mkdtemp(dir=folder))
    os.environ.clear()
    os.environ.update(HOME=str(root / "work"), TZ="UTC", PATH="/usr/bin:/bin")
    with atheris.instrument_imports(include=GUIDED_BY):
        target = target_named(asked.target)
    from tests.support.world import World

    world = World(root)
    os.chdir(world.work)
    for number, seed in enumerate(as_bytes([*target.SEEDS, *target.ONCE_FAILED])):
        (corpus / f"seed-{number}").write_bytes(seed)
    spelled = ("".join(f"\\x{byte:02x}" for byte in word) for word in as_bytes(target.WORDS))
    (folder / "words").write_text("".join(f'"{word}"\n' for word in spelled))

    def mutate(data, most, seed):
        random = Random(seed)
        tree = random.random() < 0.8 and as_changed_tree(data, target.WORDS, random)
        return tree[:most] if tree else atheris.Mutate(data, most)

    def check(data):
        started = time.process_time()
        target.check(data, world)
        assert time.process_time() - started < 2, "This input takes too long."

    flags = {"max_total_time": asked.seconds, "timeout": 30, "max_len": 4096, "dict": folder / "words"}
    flags |= {"artifact_prefix": f"{folder}/", "print_final_stats": 1, "rss_limit_mb": 1024}
    arguments = [sys.argv[0], str(corpus), *(f"-{name}={value}" for name, value in flags.items())]
    atheris.Setup(arguments, check, custom_mutator=mutate)
    atheris.Fuzz()


main()
