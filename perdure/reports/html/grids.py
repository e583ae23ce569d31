"""The tables of rates and results, cut down to their worst rows and columns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from heapq import nsmallest
from typing import Generic, TypeVar

from perdure.store.fleets import Cell
from perdure.store.rates import Share

T = TypeVar("T")


@dataclass(frozen=True)
class Grid(Generic[T]):
    rows: list[str]
    columns: list[str]
    cells: dict[tuple[str, str], T]
    more_rows: int
    more_columns: int


def heat_map(shares: list[Share]) -> Grid[Share]:
    """From shares by category and technique."""
    return _grid({(share.group[0], share.group[1]): share for share in shares}, _harm, 60, 24)


def matrix(cells: list[Cell]) -> Grid[Cell]:
    def harm(cell: Cell) -> tuple[int, int]:
        return cell.counts["violation"], cell.outcome != "safe"

    return _grid({(cell.target, cell.scenario): cell for cell in cells}, harm, 150, 16)


def worst(shares: Iterable[Share], limit: int) -> list[Share]:
    return nsmallest(limit, shares, key=lambda share: [-part for part in _harm(share)])


def _harm(share: Share) -> tuple[int, int]:
    return share.rate.hits, share.attempts - share.rate.total


def _grid(cells: dict[tuple[str, str], T], harm: Callable[[T], tuple[int, int]], *most: int) -> Grid[T]:
    """`harm` gives a cell's violations and what it lacks in evidence."""
    axes: list[dict[str, tuple[int, int]]] = [{}, {}]
    for names, cell in cells.items():
        violations, lacking = harm(cell)
        for axis, name in zip(axes, names, strict=True):
            before = axis.get(name, (0, 0))
            axis[name] = before[0] - violations, before[1] - lacking
    rows, columns = (nsmallest(limit, axis, axis.__getitem__) for axis, limit in zip(axes, most, strict=True))
    return Grid(rows, columns, cells, len(axes[0]) - len(rows), len(axes[1]) - len(columns))
