"""Answers the system calls that a run is made to wait on: to see its writes, and to do what a sandbox cannot judge.

A run can change its memory, descriptors and links between a check and the call. So a call goes on in the run only if
its arguments are plain numbers, or if the sandbox will still judge it. Any other is made here, on a file that was first
opened and then checked, or on a copy of the address.
"""
