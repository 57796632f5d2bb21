"""Answers the system calls that Landlock cannot judge.

A run can change its memory, descriptors and links between a check and the call. So a call goes on in the run only if
its arguments are plain numbers, or if Landlock will still judge it. Any other is made here, on a file that was first
opened and then checked.
"""
