"""A runner is a small child process that executes one attempt at a time and owns all of its processes.

It starts for every burst of work, so it imports as little as it can.
"""
