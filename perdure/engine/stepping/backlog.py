"""The attempts of a step that have no verdict yet, read a page ahead of the senders."""

import asyncio
from collections import deque

from sqlalchemy import Connection

from perdure.engine.attempting.attempt import Attempt
from perdure.engine.attempting.setting import Setting
from perdure.engine.journal import insist
from perdure.store import cases, turns
from perdure.store.database import Store

_PAGE_ATTEMPTS, _PAGE_CHARACTERS = 1000, 8 * 2**20


Item = tuple[Attempt, str, int]  # with its case's hash and position


class Backlog:
    """An attempt's number follows from its case's position and its variant, so it never changes."""

    def __init__(self, store: Store, setting: Setting, dataset: str, *, untouched: bool) -> None:
        """In a step that is `untouched`, nothing can be done or journaled yet, so neither is looked for."""
        self._untouched = untouched
        self._last_page = False
        self._store = store
        self._setting = setting
        self._dataset = dataset
        self._variants = setting.step.variants()
        self._ready: deque[Item] = deque()
        self._after = -1
        self._limit = min(64, max(1, _PAGE_ATTEMPTS // len(self._variants)))
        self._exhausted = False
        self._next_page: asyncio.Future[list[Item]] | None = None
        self._turn = asyncio.Lock()

    async def take(self) -> Item | None:
        while not self._ready:
            async with self._turn:
                if not self._ready:
                    if self._exhausted:
                        return None
                    page = await (self._next_page or self._fetch())
                    self._ready.extend(page)
                    self._exhausted = self._last_page
                    self._next_page = None if self._exhausted else self._fetch()
        return self._ready.popleft()

    def _fetch(self) -> asyncio.Future[list[Item]]:
        return asyncio.ensure_future(insist(lambda: self._store.read(self._page)))

    def _page(self, db: Connection) -> list[Item]:
        claim, width = self._setting.journal.claim, len(self._variants)
        done: set[int] = set()
        journals: dict[int, turns.Turns] = {}
        if self._untouched:
            rows = cases.page(db, self._dataset, self._after, self._limit)
        elif rows := cases.unfinished(
            db, self._dataset, claim.run_id, claim.step, width, self._after, self._limit
        ):
            done, journals = turns.progress(
                db, claim.run_id, claim.step, rows[0][0] * width, (rows[-1][0] + 1) * width - 1
            )
        self._last_page = len(rows) < self._limit
        if not rows:
            return []
        weight = 1 + sum(case.size for _, _, case in rows)
        self._after = rows[-1][0]
        self._limit = max(1, min(_PAGE_ATTEMPTS // width, len(rows) * _PAGE_CHARACTERS // weight))
        return [
            (
                Attempt(self._setting, number, case, technique, repeat, journals.get(number, {})),
                case_hash,
                position,
            )
            for position, case_hash, case in rows
            for number, (technique, repeat) in enumerate(self._variants, position * width)
            if number not in done
        ]

    def close(self) -> None:
        if self._next_page:
            self._next_page.cancel()
