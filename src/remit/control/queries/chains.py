"""Reads chains as trees: the tasks that run after one another, and the runs that started one another."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.rules.chains import ChainGraph
from remit.model.run import Run, Trigger
from remit.model.task import State, Task

T = TypeVar("T")


@dataclass(frozen=True)
class ChainTree(Generic[T]):
    """A task or a run, with the trees of those that follow it in a chain."""

    node: T
    children: "list[ChainTree[T]]"

    def walk(self) -> list[T]:
        """List this node and all of its descendants, each parent before its children."""
        return [self.node, *(node for child in self.children for node in child.walk())]


@needs(Scope.READ)
def get_task_trees(session: Session, name: str | None) -> list[ChainTree[Task]]:
    """Return the tree of the whole chain that a task is in or, if `name` is None, a tree for every chain."""
    with session.store.read() as tx:
        parents = tx.tasks.get_parent_names(session.actor.owner)
        found = session.find_task(tx, name) if name else None
        tasks = tx.tasks.get_by_names(session.actor.owner, {*parents, *parents.values()})
    parents = {child: parent for child, parent in parents.items() if parent in tasks}
    children = defaultdict(list)
    for child, parent in sorted(parents.items()):
        children[parent].append(child)
    if found and found.id not in {task.id for task in tasks.values()}:
        return [ChainTree(found.as_of(tx.now), [])]
    roots = (
        [ChainGraph(parents, tasks).list_ancestry(found.name)[-1]] if found else sorted(tasks.keys() - parents.keys())
    )
    current = {name: task.as_of(tx.now) for name, task in tasks.items()}
    return [_build_tree(root, current, children) for root in roots]


@needs(Scope.READ)
def get_run_tree(session: Session, prefix: str) -> ChainTree[Run]:
    """Return the tree of runs that a run is in, from the run that began it or the earliest that is still stored."""
    with session.store.read() as tx:
        root = session.find_run(tx, prefix)
        while root.trigger is Trigger.CHAIN and root.parent and (parents := tx.runs.get_by_ids([root.parent])):
            root = parents[root.parent]
        runs, children, generation = {root.id: root}, defaultdict(list), [root]
        while generation := tx.runs.list_children([run.id for run in generation]):
            for run in generation:
                runs[run.id] = run
                children[run.parent or ""].append(run.id)
    return _build_tree(root.id, runs, children)


def list_children_not_enabled(session: Session, chain: ChainTree[Run]) -> list[Task]:
    """List the tasks that would follow a finished run of the chain, but are drafts or have not been enabled."""
    with session.store.read() as tx:
        parents = tx.tasks.get_by_ids({run.task_id for run in chain.walk() if run.outcome}).values()
        children = [child for parent in parents if parent.has_children for child in tx.tasks.list_children(parent)]
    return [child for child in children if child.state in (State.DRAFT, State.READY)]


def _build_tree(key: str, nodes: Mapping[str, T], children: Mapping[str, Sequence[str]]) -> ChainTree[T]:
    return ChainTree(nodes[key], [_build_tree(child, nodes, children) for child in children.get(key, ())])
