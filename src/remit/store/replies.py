from remit.store.repository import Repository


class Replies(Repository):
    pass
