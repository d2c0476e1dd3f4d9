"""The applications."""

from pkgutil import extend_path

# A user's own folder of this name, with no __init__.py, would otherwise be hidden.
__path__ = extend_path(__path__, __name__)
