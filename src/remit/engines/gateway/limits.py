"""What bounds the gateway's memory, threads and time."""

MIB = 1024 * 1024

CONNECTIONS = 64
REQUESTS_AT_ONCE = 8
HEAD_BYTES = 64 * 1024
BODY_BYTES = 32 * MIB
BODIES_BYTES = 64 * MIB  # of all the requests that are in hand
BODY_VALUES = 1_000_000  # a small JSON value takes far more memory than text
REPLY_BYTES = 16 * MIB  # of a reply that is not streamed, and of one event of one that is
CONNECT_SECONDS = 30
SILENT_SECONDS = 600
NOTES = 20
NOTE_CHARS = 300
