"""A signed-in browser, and a plain client that fills in the pages' forms."""

import re

from remit.control.accounts import signing_in


class Person:
    """Uses the pages as a browser with no script would. Paths, given and returned, are without its page key."""

    def __init__(self, http, owner=None):
        self.client = http.anonymous()
        answer = self.client.get(signing_in.create_link(http.world.session, owner, http.url))
        assert answer.status_code == 303
        self.key = answer.headers["location"].rstrip("/")
        self.client.base_url = http.url + self.key
        self.csrf = self.hidden("/settings", "csrf")

    def get(self, path, expect=200):
        answer = self.client.get(path)
        assert answer.status_code == expect, answer.text
        return answer.text.replace(self.key, "")

    def hidden(self, path, name):
        return re.search(rf'name="{name}" value="([^"]*)"', self.get(path))[1]

    def post(self, path, expect=303, **fields):
        """The page that answers, or the address that it leads on to."""
        answer = self.client.post(path, data={"csrf": self.csrf} | fields)
        assert answer.status_code == expect, answer.text
        return (answer.headers["location"] if expect == 303 else answer.text).replace(self.key, "")
