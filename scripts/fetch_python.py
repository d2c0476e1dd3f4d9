"""Puts conda-forge's Python 3.12 in a folder. `scripts/install` runs it where there is none.

It runs on whatever Python the machine has, with only py-rattler installed.
"""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def fetch(folder: str) -> None:
    machine = VirtualPackage.detect()
    packages = await solve(["conda-forge"], ["python 3.12.*"], virtual_packages=machine)
    await install(packages, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(sys.argv[1]))
