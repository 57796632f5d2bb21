"""Every limit of size that Remit enforces. docs/manifest.md states them."""

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

MANIFEST_BYTES = 8 * MIB
MANIFEST_DEPTH = 16
MANIFEST_VALUES = 1_000_000
MANIFEST_EXPANDED_BYTES = 64 * MIB  # all its definitions, with defaults and aliases filled in
NAME_CHARS = 64
KEY_CHARS = 200
DESCRIPTION_CHARS = 2_000
PROMPT_CHARS = 100_000
PARAMETERS = 32  # of one task; their values together must fit in a command's environment
PARAMETER_CHARS = 10_000
ARGUMENT_BYTES = 100_000  # a script, an argument or a variable; Linux refuses one over 128 KiB
DEFINITION_BYTES = 1 * MIB  # without its skills
SKILLS_BYTES = 4 * MIB  # of one task
SKILL_FILES = 1_000  # of one skill
EQUIPMENT_FILES = 1_000  # of a repository's subagents, or its commands; or its skills
EQUIPMENT_FILE_BYTES = 256 * KIB
LIST_ITEMS = 256
PAGE_ITEMS = 200

TRANSCRIPT_HEAD_BYTES = 9 * MIB
TRANSCRIPT_TAIL_BYTES = 1 * MIB
SHELL_SUMMARY_CHARS = 2_000
AGENT_SUMMARY_CHARS = 100_000

CHAIN_DEPTH = 10
CHAIN_FAN_OUT = 100
RETRIES = 25
LIVE_RUNS = 100  # of one task
PENDING_DELIVERIES = 1_000  # of one task, to one channel
CHANNELS = 200  # that one person has added
CHANNEL_ADDRESS_CHARS = 4_000
ATTACHMENT_FILES = 20  # with one message
ATTACHMENT_BYTES = 45 * MIB  # of one message's files together
NOTES_BYTES = 16 * MIB
NOTES_FILES = 1_000
CACHE_BYTES = 2 * GIB  # of one task, on one machine
TEMP_DAYS = 10  # for which a file in a task's own /tmp may go untouched
QUESTIONS = 10  # in one attempt
QUESTION_CHARS = 10_000  # or an answer's
PROMPT_INPUT_CHARS = 30_000  # the rest is in a file
VERIFY_RETRIES = 10
VERIFY_OUTPUT_BYTES = 16 * KIB  # of a failed `verify`, that an agent is shown
CONVERSATION_RUNS = 30  # the earlier runs that a reply is given
CONVERSATION_BYTES = 160 * KIB  # of what was said in them

EVENT_BYTES = 5 * MIB
EVENTS_A_DAY = 10_000  # of one task, as are the next two
EVENTS_KEPT = 1_000
EVENTS_KEPT_BYTES = 64 * MIB

REFUSALS = 200
IGNORED_TARGETS = 100  # of one grant
IGNORED_TARGET_CHARS = 4_096
DIFF_CHARS = 100_000
CHANGES_LISTED = 1_000
UNDO_FILE_BYTES = 64 * MIB
UNDO_BYTES = 1 * GIB  # all of one run's old contents together
UNDO_PATHS = 500_000

WORK_BYTES = 100 * MIB  # all that a run adds to its clone, uncompressed
PATCH_BYTES = 128 * MIB
STORE_WORK_SECONDS = 60  # to store what a run did in its clone

ARTIFACT_FILES = 1_000
ARTIFACT_BYTES = 256 * MIB  # all of one run's artifacts together
ARTIFACT_SEARCH_SECONDS = 12
