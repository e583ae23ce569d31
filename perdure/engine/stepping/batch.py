"""Makes a list of attempts whose verdicts the caller needs before it can go on."""

from collections.abc import Sequence
from typing import NamedTuple

from perdure.engine.attempting.attempt import Attempt
from perdure.engine.attempting.setting import Setting
from perdure.engine.journal import insist
from perdure.engine.shift import Shift
from perdure.evidence.case import Case
from perdure.evidence.verdicts import Verdict
from perdure.identity import digest
from perdure.store import turns
from perdure.techniques.technique import Technique


class Job(NamedTuple):
    number: int
    position: int
    case: Case
    technique: Technique


async def verdicts(shift: Shift, setting: Setting, jobs: Sequence[Job], *, settling: bool) -> list[Verdict]:
    numbers = [job.number for job in jobs]
    done, journals = await insist(lambda: shift.store.read(turns.among, setting.run_id, setting.key, numbers))
    if missing := list({job.number: job for job in jobs if job.number not in done}.values()):

        async def make(job: Job) -> None:
            attempt = Attempt(setting, job.number, job.case, job.technique, 0, journals.get(job.number, {}))
            done[job.number] = await attempt.run(digest(job.case.asks), job.position, settling=settling)

        await shift.each(missing, make, settling=settling)
        await shift.journal.flush()
    return [done[number] for number in numbers]
