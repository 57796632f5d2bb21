"""Learning: traces an unconfined run, and proposes the permissions under which it would do the same work.

`tracer` follows the run's system calls from a process of its own. `observer` sorts them, and `files` and `network` keep
what a grant would have to allow. `proposal` turns that into permissions. Nothing here enforces anything: a run could
mislead the tracer, and a person reviews what is proposed.
"""
