"""A small, seeded fleet, in RTEC's format."""

import os
import random
from pathlib import Path

from liffey.storage.partial import writing

_CHANGES = {
    "passenger_density": ("low", "high"),
    "noise_level": ("low", "low", "high"),
    "internal_temperature": ("normal", "normal", "warm", "cold", "very_warm", "very_cold"),
}
_MOVES = {"sharp_turn": "sharp", "abrupt_acceleration": "abrupt", "abrupt_deceleration": "abrupt"}
_TIMINGS = ("scheduled",) * 4 + ("early", "late")


def write_fleet(path: Path, vehicles: int = 8, length: int = 3600, seed: int = 0) -> Path:
    """Write what some buses and trams report, from stop to stop, for `length` seconds."""
    rng = random.Random(seed)
    rows: list[tuple[str | int, ...]] = []
    for number in range(1, vehicles + 1):
        vehicle, time, stop = (number, "bus" if number % 4 else "tram"), rng.randint(1, 60), 0
        while time < length:
            stop, left, leg = stop + 1, time + rng.randint(10, 40), rng.randint(60, 150)
            rows.append(("stop_enter", time, time, *vehicle, stop, rng.choice(_TIMINGS)))
            rows.append(("stop_leave", left, left, *vehicle, stop, rng.choice(_TIMINGS)))
            for name, levels in _CHANGES.items():
                if rng.random() < 0.2:
                    rows.append((f"{name}_change", left, left, *vehicle, rng.choice(levels)))
            for name, value in _MOVES.items():
                if rng.random() < 0.3:
                    start = left + rng.randint(1, 40)
                    end, very = start + rng.randint(2, 15), rng.choice(["", "", "very_"])
                    rows.append((name, end, start, end, very + value, *vehicle))
            time = left + leg
    rows.sort(key=lambda row: row[1])
    # Several processes may do this at once, so the file is moved into place whole.
    with writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        fresh = path.with_name(f".{os.getpid()}")
        fresh.write_text("".join("|".join(map(str, row)) + "\n" for row in rows))
        return fresh.replace(path)
