"""Patches on their way to another process. Their lists of names are most of their bytes.

The same lists come tick after tick, so each is sent once, and then only referred to.
"""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import Any

import numpy as np

from operators.columns.lists import Array, interned
from operators.engine.patch import Patch


class Route:
    """One end of the way from one shard to one round of another. Both ends keep the same lists."""

    def __init__(self) -> None:
        self.lists: dict[int, Array] = {}
        """Those of the last patches, by their `id` at the sender."""


@dataclass(frozen=True)
class Sealed:
    body: bytes
    lists: Mapping[int, Array | None]
    """None for each that the receiver has."""

    def opened(self, route: Route) -> dict[int, Patch]:
        route.lists = {
            key: route.lists[key] if names is None else interned(names)
            for key, names in self.lists.items()
        }
        return dict(_Unpickler(self.body, route.lists).load())


class Posted:
    """It arrives as it is within a process, and as `Sealed` in another."""

    def __init__(self, patches: dict[int, Patch], route: Route) -> None:
        self._patches, self._route = patches, route

    def opened(self, route: Route) -> dict[int, Patch]:
        return self._patches

    def __reduce__(self) -> tuple[Any, ...]:
        return Sealed, self._sealed

    @cached_property
    def _sealed(self) -> tuple[bytes, dict[int, Array | None]]:
        """Bytewax pickles an item twice: first to learn its length."""
        pickler = _Pickler(body := BytesIO())
        pickler.dump(self._patches)
        sent, self._route.lists = self._route.lists, pickler.lists
        return body.getvalue(), {k: None if k in sent else v for k, v in pickler.lists.items()}


class _Pickler(pickle.Pickler):
    def __init__(self, file: BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.lists: dict[int, Array] = {}

    def persistent_id(self, value: Any) -> int | None:
        if type(value) is not np.ndarray or value.dtype.kind != "U":
            return None
        self.lists[id(value)] = value
        return id(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, body: bytes, lists: Mapping[int, Array]) -> None:
        super().__init__(BytesIO(body))
        self._lists = lists

    def persistent_load(self, key: int) -> Array:
        return self._lists[key]
