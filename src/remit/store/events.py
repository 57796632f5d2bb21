from remit.store.repository import Repository


class Hooks(Repository):
    pass


class Events(Repository):
    pass
