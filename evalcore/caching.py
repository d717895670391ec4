"""These caches compute a result on first use, and can be shared between threads.

No lock is held while a result is computed, so no order of calls can deadlock. Two threads may
compute the same result at once, in which case both receive the one that was stored first.
"""

import dataclasses
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")

if TYPE_CHECKING:
    from functools import cached_property as cached
else:

    class cached:
        """This replaces `cached_property`, which locks all instances at once before Python 3.12."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute = compute
            self.__doc__ = compute.__doc__

        def __get__(self, instance: object, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


__all__ = ["Memo", "cached", "field_values"]


class Memo:
    """A memo keeps the `size` most recently used results, by key."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._results: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the result for this key, calling `compute` if it is not stored yet."""
        result: T
        with self._lock:
            if key in self._results:
                self._results.move_to_end(key)
                result = self._results[key]
                return result
        computed = compute()
        with self._lock:
            result = self._results.setdefault(key, computed)
            while len(self._results) > self._size:
                self._results.popitem(last=False)
            return result

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle an empty memo, because its results can be computed again."""
        return Memo, (self._size,)


def field_values(instance: Any) -> dict[str, Any]:
    """Return a dataclass's fields without its cached properties, as the state to pickle."""
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}
