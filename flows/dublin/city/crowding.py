"""A limit on how many things may be close to each other, since the rules' work grows with that."""

from collections.abc import Callable
from typing import Any

from liffey.errors import UserError
from operators.columns.rows import Array

MOST_PAIRS, MOST_EACH = 250_000, 200
"""A city is refused only above both: pairs in all, and for the mean sensor."""


def check_crowding(
    close: Callable[[Array, Array], tuple[Any, Any]],
    lon: Array,
    lat: Array,
    known: int,
    what: str,
    setting: str,
) -> None:
    """Refuse sensors that are close to too many of the `known` things, without listing them all."""
    most = max(MOST_PAIRS, MOST_EACH * len(lon))
    if len(lon) * known <= most:
        return
    step, pairs = max(1, most // known), 0
    for first in range(0, len(lon), step):
        pairs += len(close(lon[first : first + step], lat[first : first + step])[0])
        if pairs > most:
            raise UserError(
                f"The sensors are too crowded: on average each is within `{setting}` of over "
                f"{MOST_EACH} {what}, as near {lat[first]:.5f}, {lon[first]:.5f}. If their "
                f"positions are placeholders, correct them. Otherwise lower `{setting}`."
            )
