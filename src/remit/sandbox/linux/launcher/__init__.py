"""The launcher: a small process, kept ready beside a runner, whose copies confine themselves and become its commands.

A command must confine itself between fork and exec, and a runner is too large to fork cheaply. `client.py` and
`user_namespace.py` are the runner's side, and `plan.py` is what it sends. The other modules run in the launcher, and
import as little as they can.
"""
