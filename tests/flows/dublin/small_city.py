"""A city of two junctions as text, for the commands that look at files."""

from functools import partial

from flows.dublin.onboarding import check as checking
from flows.dublin_flow import application

check = partial(checking.check, application)

SIX = 1_359_007_200
"""2013-01-24T06:00:00Z"""


def buses(start=SIX, lon=-6.26, lat=53.345, header="time,bus,lon,lat,delay,congestion"):
    rows = (f"{start + 60 * i},b{i % 2},{lon},{lat},{400 * (i % 2)},{i % 2}\n" for i in range(60))
    return f"{header}\n{''.join(rows)}"


def readings(period=360, names=("s1", "s2"), header="time,sensor,count"):
    rows = (f"{SIX + period * i},{name},{10 + i}\n" for i in range(10) for name in names)
    return f"{header}\n{''.join(rows)}"


def sites(key="sensor", names=("s1", "s2"), lon=-6.26, lat=53.345):
    rows = (f"{name},{lon + i / 100:.3f},{lat}\n" for i, name in enumerate(names))
    return f"{key},lon,lat\n{''.join(rows)}"


def write(folder, top="", **tables):
    """Write each table, and settings that name them all."""
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text)
    sections = "".join(f'[{name}]\npath = "{name}.csv"\n' for name in tables)
    (folder / "city.toml").write_text(f"{top}\n{sections}")
    return folder / "city.toml"
