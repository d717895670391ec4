"""Leakage-first evaluation of de-identification and entity-extraction models.

The names in `__init__.pyi` are the public API. Every submodule but `charts` is private. They are
imported on first use, so that `evalcore --help` loads no numerical library.
"""

import types as _types

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    """Import a public name, and add the checks on its arguments if it is a function."""
    from evalcore.arguments import check_arguments

    value = _load(name)
    if isinstance(value, _types.FunctionType):
        value = globals()[name] = check_arguments(value)
        value.__module__ = __name__  # pickle looks a function up by its module and name.
    return value
