"""Waiting without asking the API server again and again.

Each look is first rehearsed on a cache. Only a check that passes there, or that needs more than the
cache has, is run against the server, and only that run can end the wait.
"""

import inspect
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps

from nodesmith.kube.client import Client
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.scope import EVERYTHING
from nodesmith.kube.selectors import parse_selector
from tests.support import waiting


@dataclass
class _Rehearsal:
    used_cache: bool = False


_rehearsal = ContextVar("rehearsal", default=None)


class _Rehearsing(Client):
    def _cached(self):
        _rehearsal.get().used_cache = True
        return self.cache

    async def request(self, *args, **options):
        if _rehearsal.get():
            raise UnknownStateError("only the server can answer this")
        return await super().request(*args, **options)

    async def find(self, kind, name, namespace=""):
        if _rehearsal.get():
            return self._cached().get(kind, name, namespace)
        return await super().find(kind, name, namespace)

    async def get(self, kind, name, namespace=""):
        found = _rehearsal.get() and self._cached().get(kind, name, namespace)
        return found or await super().get(kind, name, namespace)

    async def list(self, kind, scope=EVERYTHING):
        if not _rehearsal.get() or scope.name or scope.field_selector:
            return await super().list(kind, scope)
        selector, found = (
            parse_selector(scope.label_selector),
            self._cached().list(kind, scope.namespace),
        )
        chosen = (each for each in found if selector.matches(each.metadata.labels))
        return sorted(chosen, key=lambda it: (it.metadata.namespace, it.name))


def rehearsing_on(cache, client):
    """Return a lane of `client` that reads from `cache` during a rehearsal."""
    lane = client.lane()
    lane.__class__, lane.cache = _Rehearsing, cache
    return lane


async def eventually(check, **options):
    """As in `waiting`, but a look may call `check` twice."""

    async def run():
        result = check()
        return await result if inspect.isawaitable(result) else result

    @wraps(check)
    async def look():
        rehearsal = _Rehearsal()
        token = _rehearsal.set(rehearsal)
        try:
            result = await run()
            if not (result and rehearsal.used_cache):
                return result
        except AssertionError:
            raise
        except Exception:
            # The cache may lack a kind or show the past, so any verdict is the server's to give.
            pass
        finally:
            _rehearsal.reset(token)
        return await run()

    return await waiting.eventually(look, **options)
