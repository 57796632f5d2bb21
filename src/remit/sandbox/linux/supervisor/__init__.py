"""The supervisor: a thread in the runner that answers a confined command's trapped system calls.

A seccomp filter *traps* a call by suspending it and notifying the supervisor (see seccomp_unotify(2)). The supervisor
then lets the kernel continue the call, fails it, or *emulates* it: makes the call itself and returns the result. That
is how Remit names refusals, journals an agent's changes, and enforces what Landlock cannot express. `loop.py` is the
place to start.

A run can change its memory, descriptors and symlinks between a check and the call. So a call continues in the run only
if its arguments are plain numbers, or if the sandbox will still check it. Any other is emulated, on a file that was
first opened and then checked, or on a copy of the address.
"""
