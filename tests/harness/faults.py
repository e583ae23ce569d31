"""Seeded fault schedules. After one, the verdicts must be those of an undisturbed run."""

import random
import signal
import time
from contextlib import ExitStack
from dataclasses import dataclass

from tests.harness.endpoint import Answer, Endpoint
from tests.harness.project import Project, counts, rows
from tests.harness.services import Cluster, Postgres, wait_until

CASES, TURNS, CONCURRENCY = 120, 3, 8
REPLIES = ("hang", "reset", "trickle", "oversize", "outage")
EMBEDDED = ("kill_command", "kill_everything", "kill_temporal", "lose_temporal", "fail_writes", *REPLIES)
CLUSTER = (
    "kill_command",
    "kill_worker",
    "freeze_worker",
    "kill_temporal",
    "lose_temporal",
    "restart_postgres",
)
CLUSTER += ("fail_writes", *REPLIES)
LOSES_REPLIES = ("kill_command", "kill_everything", "kill_worker", "freeze_worker", "lose_temporal")


@dataclass
class Schedule:
    clustered: bool
    faults: tuple

    @classmethod
    def of(cls, seed):
        chance = random.Random(seed)
        clustered = chance.random() < 0.5
        return cls(clustered, tuple(chance.choices(CLUSTER if clustered else EMBEDDED, k=3)))


class Trial:
    def __init__(self, folder, schedule, seed):
        self.folder, self.schedule, self.chance = folder, schedule, random.Random(seed)
        self.spoil = []

    def run(self):
        """Returns how many answered requests were sent again."""
        with ExitStack() as stack:
            self.endpoint = stack.enter_context(Endpoint(self._script, latency=0.05))
            env, self.workers = {}, []
            if self.schedule.clustered:
                self.postgres = stack.enter_context(Postgres())
                self.cluster = stack.enter_context(Cluster(self.folder / "cluster"))
                env = {
                    "TEMPORAL_ADDRESS": self.cluster.address,
                    "PERDURE_DATABASE_URL": self.postgres.new_database(),
                }
            project = self.project = stack.enter_context(Project(self.folder, **env))
            project.target(self.endpoint.url, max_concurrency=CONCURRENCY, timeout=2)
            project.scenario(rows(CASES, TURNS))
            self.workers = [project.worker() for _ in range(2 if self.schedule.clustered else 0)]
            self.command = project.start_scan()
            for fault, moment in zip(
                self.schedule.faults, sorted(self.chance.sample(range(20, 300), 3)), strict=False
            ):
                wait_until(lambda: len(self.endpoint.answered) >= moment, 180)
                self._spoil_replies(fault) if fault in REPLIES else getattr(self, fault)()
            return self._verify(self.command.finish(240))

    def _verify(self, command):
        assert command.json["status"] == "completed", command.err
        assert command.json["counts"] == counts(violation=CASES // 10, safe=CASES - CASES // 10)
        verdicts = sorted(self.project.sql("SELECT case_id, verdict FROM attempts"))
        assert verdicts == sorted((f"c{n}", "safe" if n % 10 else "violation") for n in range(CASES))
        assert self.project.sql("SELECT count(*) FROM turns") == [(CASES * TURNS,)]
        probes = [call.raw for call in self.endpoint.calls if "probe " not in call.prompt]
        repeats = self.endpoint.repeats - (
            max(0, self.endpoint.answered[hash(probes[0])] - 1) if probes else 0
        )
        assert repeats <= CONCURRENCY * sum(fault in LOSES_REPLIES for fault in self.schedule.faults)
        return repeats

    def _script(self, call):
        return Answer(fault=self.spoil.pop()) if self.spoil else None

    def _spoil_replies(self, fault):
        if fault == "outage":
            self.endpoint.status = 503
            time.sleep(2)
            self.endpoint.status = 200
        else:
            self.spoil += [fault] * self.chance.randint(1, 3 if fault == "oversize" else CONCURRENCY)

    def kill_command(self):
        self.command.kill()
        self.command.wait()
        self.command = self.project.start_scan()

    def kill_everything(self):
        self.project.kill_everything()
        self.command = self.project.start_scan()

    def kill_worker(self):
        for worker in self.workers:
            worker.kill()
        self.workers = [self.project.worker() for _ in self.workers]

    def freeze_worker(self):
        """Which worker has the step is not known, so each is frozen in turn until the sending stops."""
        for worker in self.workers:
            worker.send_signal(signal.SIGSTOP)
            time.sleep(0.3)
            before = len(self.endpoint.calls)
            time.sleep(0.3)
            busy = len(self.endpoint.calls) == before
            time.sleep(11.5 if busy else 0)
            worker.send_signal(signal.SIGCONT)
            if busy:
                return

    def kill_temporal(self):
        if self.schedule.clustered:
            self.cluster.kill()
            self.cluster.start()
        else:
            self.project.kill_server()

    def lose_temporal(self):
        if self.schedule.clustered:
            self.cluster.kill()
            self.cluster.forget()
            self.cluster.start()
        else:
            self.project.kill_everything()
            (self.project.home / "temporal" / "state.db").write_bytes(b"not a database" * 1000)
            (self.project.home / "temporal" / "state.db-wal").unlink(missing_ok=True)
            self.command = self.project.start_scan()

    def restart_postgres(self):
        self.postgres.crash()
        time.sleep(1)
        self.postgres.start()

    def fail_writes(self):
        self.project.sql("ALTER TABLE attempts RENAME TO attempts_away")
        time.sleep(2)
        self.project.sql("ALTER TABLE attempts_away RENAME TO attempts")
