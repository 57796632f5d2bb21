"""What the oracle has to say."""

PROMISES = {
    1: "nothing starts without a live grant",
    2: "an engine is given exactly what was granted",
    3: "a slot runs at most once, and is accounted for",
    4: "outcomes are honest",
    5: "an end, its children and its deliveries commit together",
    6: "history names who made each change, and is only added to",
}


class Broken(Exception):
    """A broken promise: its number, and how it was broken."""

    def __init__(self, promise, how):
        super().__init__(f"Promise {promise} ({PROMISES[promise]}) is broken: {how}" if promise else f"A fault: {how}")
        self.promise = promise


def require(promise, is_kept, how):
    if not is_kept:
        raise Broken(promise, how)
