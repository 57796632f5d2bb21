"""The use cases: everything that a person can do with Remit, whether from the CLI, the API or the pages.

Each use case takes a `Session`, which says who is asking, and sees only that person's tasks.
"""
