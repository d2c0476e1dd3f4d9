"""A user's own Bytewax source or sink, named in a settings file as `module:name`."""

import importlib
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from bytewax.inputs import AbortExecution
from pydantic import AfterValidator

from liffey import namesakes
from liffey.errors import UserError
from liffey.services.environment import expand_all, hide


def _import_string(text: str) -> str:
    if not re.fullmatch(r"\w[\w.]*:[\w.]+", text):
        raise ValueError("write it as module:name, such as my_feed:BusSource")
    return text


ImportString = Annotated[str, AfterValidator(_import_string)]


def load(
    name: str, options: Mapping[str, Any], kinds: tuple[type, ...], folder: Path | None
) -> Any:
    """Return the object that `name` refers to, or else what calling it with `options` gives.

    Modules are also looked for in `folder`, which is that of the settings file.
    """
    module, _, attributes = name.partition(":")
    place = str((folder or Path()).resolve())
    if place not in sys.path:
        sys.path.append(place)
    namesakes.add_theirs(module, Path(place))
    arguments = expand_all(dict(options), name)
    try:
        found: Any = importlib.import_module(module)
        for attribute in attributes.split("."):
            found = getattr(found, attribute)
        if arguments or (callable(found) and not isinstance(found, kinds)):
            found = found(**arguments)
    except UserError:
        raise
    except Exception as error:
        cause = hide(f"{type(error).__name__}: {error}")
        raise UserError(
            f"{name} could not be loaded ({cause}). Check the name and its options; the module "
            "must be installed or lie beside the settings file."
        ) from None
    if not isinstance(found, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise UserError(f"{name} gave a {type(found).__name__}. It must give a Bytewax {wanted}.")
    return found


@contextmanager
def blamed(name: str) -> Iterator[None]:
    """Turn an exception in the user's own connector into a message that says where it rose."""
    try:
        yield
    except (UserError, AbortExecution):
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise UserError(
            f"{name} failed at {Path(frame.filename).name}, line {frame.lineno}: "
            f"{type(error).__name__}: {hide(str(error))}"
        ) from error
