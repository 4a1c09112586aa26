"""Steps that several pipelines have in common are computed once, inside a `sharing()` block."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from numbers import Number
from typing import Any, cast

import numpy as np

_results: ContextVar[dict[Hashable, Any] | None] = ContextVar("shared results", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    token = _results.set({})
    try:
        yield
    finally:
        _results.reset(token)


def shared[Step: Callable[..., Any]](step: Step) -> Step:
    """Remember a pure function's results. Matrices and other objects count as equal only if they are the same one."""

    @wraps(step)
    def remembering(*arguments: Any) -> Any:
        results = _results.get()
        if results is None:
            return step(*arguments)
        key = (step, _key(arguments))
        if key not in results:
            # The arguments are kept too, so that no later object can be given the identity of one of them.
            results[key] = (step(*arguments), arguments)
        return results[key][0]

    return cast(Step, remembering)


def _key(value: Any) -> Hashable:
    if value is None or isinstance(value, str | Number):
        return value
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return value.tobytes()
    if isinstance(value, Mapping):
        return tuple((name, _key(item)) for name, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    return (type(value).__name__, id(value))
