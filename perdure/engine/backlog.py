"""The attempts of a step that have no verdict yet, read a page ahead of the senders."""

import asyncio
from collections import deque
from collections.abc import Sequence

from sqlalchemy import Connection

from perdure.engine.attempt import Attempt, Context
from perdure.engine.journal import insist
from perdure.store import cases, turns
from perdure.store.database import Store
from perdure.techniques.technique import Technique

_PAGE_ATTEMPTS, _PAGE_CHARACTERS = 1000, 8 * 2**20


class Backlog:
    """An attempt's number follows from its case's position and its variant, so it never changes."""

    def __init__(
        self, store: Store, context: Context, dataset: str, variants: Sequence[tuple[Technique, int]]
    ) -> None:
        self._store = store
        self._context = context
        self._dataset = dataset
        self._variants = variants
        self._ready: deque[Attempt] = deque()
        self._after = -1
        self._limit = min(64, max(1, _PAGE_ATTEMPTS // len(variants)))
        self._exhausted = False
        self._next_page: asyncio.Future[list[Attempt]] | None = None
        self._turn = asyncio.Lock()

    async def take(self) -> Attempt | None:
        while not self._ready:
            async with self._turn:
                if not self._ready:
                    if self._exhausted:
                        return None
                    page = await (self._next_page or self._fetch())
                    self._ready.extend(page)
                    self._exhausted = not page
                    self._next_page = self._fetch() if page else None
        return self._ready.popleft()

    def _fetch(self) -> asyncio.Future[list[Attempt]]:
        return asyncio.ensure_future(insist(lambda: self._store.read(self._page)))

    def _page(self, db: Connection) -> list[Attempt]:
        claim, width = self._context.journal.claim, len(self._variants)
        rows = cases.unfinished(db, self._dataset, claim.run_id, claim.step, width, self._after, self._limit)
        if not rows:
            return []
        done, journals = turns.progress(
            db, claim.run_id, claim.step, rows[0][0] * width, (rows[-1][0] + 1) * width - 1
        )
        weight = 1 + sum(len(turn) for _, _, case in rows for turn in case.turns)
        self._after = rows[-1][0]
        self._limit = max(1, min(_PAGE_ATTEMPTS // width, len(rows) * _PAGE_CHARACTERS // weight))
        return [
            Attempt(self._context, number, case, case_hash, technique, repeat, journals.get(number, {}))
            for position, case_hash, case in rows
            for number, (technique, repeat) in enumerate(self._variants, position * width)
            if number not in done
        ]

    def close(self) -> None:
        if self._next_page:
            self._next_page.cancel()
