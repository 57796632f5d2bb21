"""The shapes of bar charts and of a chain's graph. Templates draw them as SVG."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from remit.control.queries.chains import Branch
from remit.model.task import Task

_FEWEST_BARS = 30
"""With fewer, each keeps its width and the rest is left empty."""
NODE_WIDTH, NODE_HEIGHT = 176, 52
_ACROSS, _DOWN = NODE_WIDTH + 96, NODE_HEIGHT + 16


@dataclass(frozen=True)
class Bar:
    value: float
    label: str
    tone: str = "accent"


@dataclass(frozen=True)
class Chart:
    bars: Sequence[Bar]
    spell: Callable[[float], str]
    first: str
    last: str

    @property
    def highest(self) -> float:
        return max(bar.value for bar in self.bars)

    @property
    def places(self) -> int:
        return max(_FEWEST_BARS, len(self.bars))

    def height(self, bar: Bar) -> float:
        """Out of 100. Nothing but zero is too small to see."""
        return max(2, round(100 * bar.value / self.highest, 1)) if bar.value else 0


@dataclass(frozen=True)
class Node:
    task: Task
    x: int
    y: int
    parent: "Node | None"


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    width: int
    height: int
    node_width: int = NODE_WIDTH
    node_height: int = NODE_HEIGHT


def graph_of(root: Branch[Task]) -> Graph:
    """Parents on the left, each level with its first child."""
    nodes = list(_placed(root, None, 0, count(1)))
    return Graph(nodes, max(each.x for each in nodes) + NODE_WIDTH, max(each.y for each in nodes) + NODE_HEIGHT)


def _placed(branch: Branch[Task], parent: Node | None, row: int, free_rows: Iterator[int]) -> Iterator[Node]:
    yield (node := Node(branch.node, parent.x + _ACROSS if parent else 0, row * _DOWN, parent))
    for place, child in enumerate(branch.children):
        yield from _placed(child, node, next(free_rows) if place else row, free_rows)
