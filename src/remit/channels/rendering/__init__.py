"""Renders a message in a service's own markup, with no mention in it, and in parts that the service takes whole.

`spans` reads a body, `services` writes each service's markup, and `parts` joins them. None of them needs Apprise.
"""
