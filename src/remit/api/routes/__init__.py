"""The API's routes. Each parses its request, calls one use case and returns a document.

A route's name and docstring are public: the reference shows them together, as in "List tasks. By name." So are the
names and docstrings of the bodies that routes take, and of the documents that they return.
"""
