"""The limits on the gateway's memory, threads and time."""

from remit.model.limits import KIB, MIB

CONNECTIONS = 64
REQUESTS_AT_ONCE = 8
HEAD_BYTES = 64 * KIB
BODY_BYTES = 32 * MIB
BODIES_BYTES = 64 * MIB  # of all the requests that are in hand
REPLY_BYTES = 16 * MIB  # of a reply that is not streamed, and of one event of one that is
SILENT_SECONDS = 600  # of the agent, on one of its connections
NOTES = 20
NOTE_CHARS = 300
