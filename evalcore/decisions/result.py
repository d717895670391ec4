"""What the public functions share: their results' base class, and passing on arguments."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from evalcore.display import Displayed, Summary
from evalcore.errors import Spelling, as_flag, as_keyword


class Result(Displayed):
    """A printable result that shows only its documented names in tab completion.

    Its other attributes are for the dashboard, the report and the charts, and may change.
    """

    _documented: ClassVar[tuple[str, ...]]

    def __dir__(self) -> list[str]:
        return [*self._documented, "to_markdown"]


class ResultWithNotes(Result):
    """A result whose notes may name options, which it prints as keywords in Python."""

    @abstractmethod
    def summary(self, spelling: Spelling = as_flag) -> Summary: ...

    def _summary(self) -> Summary:
        return self.summary(as_keyword)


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
