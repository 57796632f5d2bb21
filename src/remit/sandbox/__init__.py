"""Starts programs, confines them to what a grant allows, and kills every process that they leave behind.

`process.py` runs one command, in a `port.Sandbox` that `choose.py` picks: bubblewrap or Landlock (`linux/`), or
sandbox-runtime (`srt/`). `policy/` decides which paths a run gets, `egress/` which hosts it reaches, and
`access_recorder.py` collects what it was refused.
"""
