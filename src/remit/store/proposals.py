from remit.store.repository import Repository


class Proposals(Repository):
    pass
