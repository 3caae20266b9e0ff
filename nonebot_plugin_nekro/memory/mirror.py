"""Checks that the index holds what a table holds, and mends the scopes in which it does not."""

from collections.abc import Awaitable, Callable, Mapping

from .entries import Entry, Key
from .index import Index


async def reconcile(
    index: Index,
    expected: Mapping[Key, list[int]],
    ours: Callable[[str], bool],
    load: Callable[[Key], Awaitable[list[Entry]]],
) -> None:
    """`expected` has each scope's fingerprint; `ours` tells the collections that it covers."""
    indexed = [key for key in list(index.catalog.spaces) if ours(key[0])]
    for key in {*expected, *indexed}:
        if await index.worker(index.catalog.fingerprint, *key) != expected.get(key, [0, 0]):
            await index.worker(index.catalog.clear, *key)
            await index.put(key[0], await load(key))
