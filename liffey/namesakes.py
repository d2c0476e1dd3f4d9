"""A user's own folder named `operators`, `spatial` or `flows`, as Liffey's packages are.

Python would find only one of the two. So they are made one package, in which the imports of both
work.
"""

import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path

NAMES = ("operators", "spatial", "flows")
_ROOT = Path(__file__).resolve().parents[1]


def add_ours(name: str) -> None:
    """If a package of the user's hides this one of ours, add ours to it."""
    ours, imported = _ROOT / name, sys.modules.get(name)
    spec = getattr(imported, "__spec__", None) or find_spec(name)
    if not (spec and spec.origin and spec.loader):
        return
    folders = spec.submodule_search_locations or []
    if any(Path(folder).resolve() == ours for folder in folders):
        return
    clashes = [f"{name}.{each}" for each in sorted(_modules(folders) & _modules([str(ours)]))]
    if clashes or not folders:
        if name == "flows":
            return  # Only the built-in applications are there, and a user's own needs none.
        raise ImportError(
            f"Liffey has a module named {(clashes or [name])[0]}, and yours, in "
            f"{Path(spec.origin).parent}, hides it. Rename yours."
        )
    package = sys.modules[name] = imported or module_from_spec(spec)
    package.__path__.append(str(ours))
    own = spec_from_file_location(name, ours / "__init__.py")
    assert own and own.loader
    own.loader.exec_module(module := module_from_spec(own))
    for key, value in vars(module).items():
        vars(package).setdefault(key, value)
    if not imported:
        spec.loader.exec_module(package)


def add_theirs(module: str, folder: Path) -> None:
    """Let a user's module in `folder` be imported, though one of our packages has its prefix."""
    name = module.partition(".")[0]
    if name in NAMES and (folder / name).is_dir():
        path = __import__(name).__path__
        path += {str(folder / name)} - {*path}


def _modules(folders: list[str]) -> set[str]:
    from pkgutil import iter_modules

    return {module.name for module in iter_modules(folders)}
