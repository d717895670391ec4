"""What the public functions share: their results' base class, and passing on arguments."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from evalcore.display import Displayed


class Result(Displayed):
    """A printable result that shows only its documented names in tab completion.

    Its other attributes are for the dashboard, the report and the charts, and may change.
    """

    _documented: ClassVar[tuple[str, ...]]

    def __dir__(self) -> list[str]:
        return [*self._documented, "to_markdown"]


def given_arguments(arguments: Mapping[str, Any], besides: Collection[str]) -> dict[str, Any]:
    """Return the arguments that are not None, other than those named in `besides`.

    A function with many optional keywords passes its `locals()` here as its first statement, so
    that it need not list them all a second time.
    """
    return {
        name: value
        for name, value in arguments.items()
        if value is not None and name not in besides
    }
