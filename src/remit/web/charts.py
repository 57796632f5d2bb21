"""Lays out bar charts and the graph of a chain of tasks. Templates draw them as SVG."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from statistics import median

from remit.control.queries.chains import ChainTree
from remit.model.rules.trouble import Trouble, find_trouble
from remit.model.task import Task

_MIN_COLUMNS = 30
"""A chart with fewer bars than this leaves the other columns empty, so that its bars are no wider."""
NODE_WIDTH, NODE_HEIGHT = 176, 52
_COLUMN_STEP, _ROW_STEP = NODE_WIDTH + 96, NODE_HEIGHT + 16


@dataclass(frozen=True)
class Bar:
    """One bar of a chart. `tone` is the CSS class that colours it."""

    value: float
    label: str
    tone: str = "accent"
    path: str | None = None


@dataclass(frozen=True)
class Chart:
    """A bar chart, with a label for each end of its horizontal axis."""

    bars: Sequence[Bar]
    format_value: Callable[[float], str]
    first_label: str
    last_label: str

    @property
    def highest(self) -> float:
        return max(bar.value for bar in self.bars)

    @property
    def median(self) -> float:
        return median(bar.value for bar in self.bars)

    @property
    def columns(self) -> int:
        return max(_MIN_COLUMNS, len(self.bars))

    def height(self, bar: Bar) -> float:
        """Return a bar's height out of 100. Any value but zero is high enough to see."""
        return max(2, round(100 * bar.value / self.highest, 1)) if bar.value else 0


@dataclass(frozen=True)
class Node:
    """A task's box in the graph of a chain, with its top left corner in pixels."""

    task: Task
    x: int
    y: int
    parent: "Node | None"
    trouble: Trouble | None


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    width: int
    height: int
    node_width: int = NODE_WIDTH
    node_height: int = NODE_HEIGHT


def lay_out_chain(root: ChainTree[Task], now: datetime) -> Graph:
    """Lay out a chain as a tree from left to right, with each parent in the same row as its first child."""
    nodes = list(_place_nodes(root, None, 0, count(1), now))
    return Graph(nodes, max(node.x for node in nodes) + NODE_WIDTH, max(node.y for node in nodes) + NODE_HEIGHT)


def _place_nodes(
    branch: ChainTree[Task], parent: Node | None, row: int, free_rows: Iterator[int], now: datetime
) -> Iterator[Node]:
    x = parent.x + _COLUMN_STEP if parent else 0
    yield (node := Node(branch.node, x, row * _ROW_STEP, parent, find_trouble(branch.node, now)))
    for index, child in enumerate(branch.children):
        yield from _place_nodes(child, node, next(free_rows) if index else row, free_rows, now)
