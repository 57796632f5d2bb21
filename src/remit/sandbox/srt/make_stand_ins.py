"""A program that creates the stand-in files (see `masks.py`) that its stdin lists as JSON.

It runs inside srt's sandbox, and so imports only the standard library.
"""

import json
import os
import sys


def main() -> None:
    stand_ins = json.load(sys.stdin)
    for path, kind, _, content, _ in stand_ins:
        if kind == "link":
            os.symlink(content, path)
        elif kind == "folder":
            os.mkdir(path)
        else:
            with open(path, "x", encoding="utf-8") as file:
                file.write(content) if kind == "script" else file.truncate(content)
    for path, kind, mode, _, modified in reversed(stand_ins):
        if modified is not None:
            os.utime(path, ns=(modified, modified), follow_symlinks=False)
        if kind != "link":
            os.chmod(path, mode)


if __name__ == "__main__":
    main()
