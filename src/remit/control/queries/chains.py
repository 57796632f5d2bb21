"""Chains of tasks, and of their runs, as trees."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.chains import Links
from remit.model.run import Run, Trigger
from remit.model.task import State, Task

T = TypeVar("T")


@dataclass(frozen=True)
class Branch(Generic[T]):
    node: T
    children: "list[Branch[T]]"

    def walk(self) -> list[T]:
        return [self.node, *(node for child in self.children for node in child.walk())]


@needs(Scope.READ)
def of_tasks(session: Session, name: str | None) -> list[Branch[Task]]:
    """The whole chain that the task is in or, given None, every chain."""
    with session.store.read() as tx:
        parents = tx.tasks.get_parent_names(session.actor.owner)
        found = session.find(tx, name) if name else None
        tasks = tx.tasks.get_by_names(session.actor.owner, {*parents, *parents.values()})
    parents = {child: parent for child, parent in parents.items() if parent in tasks}
    children = defaultdict(list)
    for child, parent in sorted(parents.items()):
        children[parent].append(child)
    if found and found.id not in {task.id for task in tasks.values()}:
        return [Branch(found.as_of(tx.now), [])]
    roots = [Links(parents, tasks).line_to(found.name)[-1]] if found else sorted(tasks.keys() - parents.keys())
    current = {name: task.as_of(tx.now) for name, task in tasks.items()}
    return [_grown(root, current, children) for root in roots]


@needs(Scope.READ)
def of_runs(session: Session, prefix: str) -> Branch[Run]:
    """From the run that began its chain, or the earliest that retention has left."""
    with session.store.read() as tx:
        root = session.find_run(tx, prefix)
        while root.trigger is Trigger.CHAIN and root.parent and (parents := tx.runs.get_by_ids([root.parent])):
            root = parents[root.parent]
        runs, children, generation = {root.id: root}, defaultdict(list), [root]
        while generation := tx.runs.list_children([run.id for run in generation]):
            for run in generation:
                runs[run.id] = run
                children[run.parent or ""].append(run.id)
    return _grown(root.id, runs, children)


def not_enabled(session: Session, chain: Branch[Run]) -> list[Task]:
    """The children of these runs' tasks that nothing would have fired."""
    with session.store.read() as tx:
        parents = tx.tasks.get_by_ids({run.task_id for run in chain.walk() if run.outcome}).values()
        children = [child for parent in parents if parent.has_children for child in tx.tasks.list_children(parent)]
    return [child for child in children if child.state in (State.DRAFT, State.READY)]


def _grown(key: str, nodes: Mapping[str, T], children: Mapping[str, Sequence[str]]) -> Branch[T]:
    return Branch(nodes[key], [_grown(child, nodes, children) for child in children.get(key, ())])
