"""The commands of `remit`. A module is imported only when one of its commands is called.

A command function's docstring is its `--help`, which follows its summary from `command_table`.
"""
