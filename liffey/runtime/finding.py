"""Finding an application again by its name: in another worker, or to explain its results."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any
from zlib import crc32

from liffey.errors import UserError


def name_of(application: object) -> str:
    """Return the name by which `find` finds an application that a module has at its top level."""
    # A module takes its place in the list as its import ends, so the maker precedes any importer.
    main = sys.modules["__main__"]
    for module in [*(each for each in list(sys.modules.values()) if each is not main), main]:
        members = vars(module) if type(module) is ModuleType else {}
        for attribute in [name for name, member in members.items() if member is application]:
            if module.__spec__ and module.__package__:
                return f"{module.__spec__.name}:{attribute}"
            file = members.get("__file__")
            return f"{Path(file).resolve() if file else module.__name__}:{attribute}"
    return "__main__:application"


def find(name: str) -> Any:
    """Return the application named `module`, `module:attribute` or `/script.py:attribute`."""
    place, _, attribute = name.rpartition(":") if ":" in name else (name, "", "application")
    module = _script(Path(place)) if Path(place).is_absolute() else import_module(place)
    if not hasattr(module, attribute):
        raise UserError(
            f"{place} has no {attribute}. Make the Application at the top level of the file, "
            'outside `if __name__ == "__main__":`.'
        )
    return getattr(module, attribute)


def _script(path: Path) -> ModuleType:
    name = f"liffey_script_{crc32(bytes(path)):x}"
    spec = spec_from_file_location(name, path)
    if not (path.is_file() and spec and spec.loader):
        raise UserError(f"{path}, which has the rules, is not there. Put it back, or run again.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
