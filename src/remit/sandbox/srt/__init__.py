"""Confines a run with sandbox-runtime (`srt`), which uses Seatbelt on macOS and bubblewrap on Linux.

It is the sandbox for macOS, and runs on Linux so that it can be tested. It has no supervisor.
"""
