"""Confinement by sandbox-runtime (`srt`): Seatbelt on macOS, and bubblewrap on Linux, where it can be tested."""
