"""What a target sees during kills, outages and rate limits."""

import time

from benchmarks.bench import main, scratch
from tests.harness.project import counts, rows
from tests.harness.services import Cluster, Postgres, wait_until


def complete(command, count):
    assert command.finish(600).json["counts"] == counts(violation=count // 10, safe=count - count // 10)


def kills(observer, _):
    with scratch() as project:
        project.target(observer.url, max_concurrency=32)
        project.scenario(rows(1000, turns=5))
        observer.reset(latency=0.05)
        for progress in (1000, 2500, 4000):
            project.start_scan()
            wait_until(lambda: observer.stats()["accepted"] > progress)
            project.kill_everything()
        complete(project.start_scan(), 1000)
        work = "1,000 five-turn conversations, 32 at once, every process killed three times"
        yield work, f"one verdict each; {observer.stats()['repeats']} requests repeated"


def outage(observer, _):
    with scratch() as project:
        project.target(observer.url, max_concurrency=32)
        project.scenario(rows(2000))
        observer.reset(latency=0.05)
        command = project.start_scan()
        wait_until(lambda: observer.stats()["accepted"] > 500)
        observer.set(status=503)
        time.sleep(30)
        before, ended = observer.stats(), time.monotonic()
        observer.set(status=200)
        wait_until(lambda: observer.stats()["accepted"] > before["accepted"] + 1)
        back = time.monotonic() - ended
        complete(command, 2000)
        sent = before["rejected"]["503"]
        yield (
            "A 30 s outage, 32 at once",
            f"no error; {sent} requests sent into it; sending again after {back:.1f} s",
        )


def rate_limits(observer, _):
    for kind, declared in (("An undeclared", {}), ("A declared", {"max_requests_per_minute": 3000})):
        with scratch() as project:
            project.target(observer.url, max_concurrency=64, **declared)
            project.scenario(rows(2000))
            observer.reset(rate_limit=50)
            complete(project.start_scan(), 2000)
            stats = observer.stats()
            result = (
                f"{stats['per_second'] / 50:.0%} of the limit; {stats['rejected'].get('429', 0)} rejected"
            )
            yield f"{kind} limit of 50/s, 2,000 attempts, 64 at once", result


def shared_cap(observer, _):
    with scratch() as project, Postgres(durable=True) as postgres, Cluster(project.folder / "t") as cluster:
        project.env |= {"TEMPORAL_ADDRESS": cluster.address, "PERDURE_DATABASE_URL": postgres.new_database()}
        project.target(observer.url, max_concurrency=24)
        observer.reset(latency=0.1)
        for name in "abc":
            project.scenario(rows(1500, prefix=name), name=name)
        doomed = project.worker()
        commands = [project.start_scan(scenario=name, id=name) for name in "ab"]
        wait_until(lambda: observer.stats()["accepted"] > 300)
        project.worker()
        commands.append(project.start_scan(scenario="c", id="c"))
        wait_until(lambda: observer.stats()["accepted"] > 1200)
        doomed.kill()
        killed = time.monotonic()
        time.sleep(0.5)
        before = {name: project.summary(name).done for name in "abc"}
        wait_until(lambda: all(project.summary(name).done > done for name, done in before.items()), every=0.2)
        back = time.monotonic() - killed
        for command in commands:
            complete(command, 1500)
        stats = observer.stats()
        peak, repeats = stats["peak_in_flight"], stats["repeats"]
        result = f"at most {peak} in flight; {repeats} repeated; all going after {back:.0f} s"
        yield "Three runs on two workers with a cap of 24, one worker killed", result


if __name__ == "__main__":
    main(__doc__, {each.__name__: each for each in (kills, outage, rate_limits, shared_cap)})
