"""Which things are close to which. Positions are longitude and latitude in degrees."""

from spatial.grid import cell_centres, cell_names, grid_cells
from spatial.locations import groups, neighbours
from spatial.predicates import close, inside
from spatial.sites import Sites
from spatial.sphere import distance

__all__ = [
    "Sites",
    "cell_centres",
    "cell_names",
    "close",
    "distance",
    "grid_cells",
    "groups",
    "inside",
    "neighbours",
]
