"""How fast Perdure is, as whole processes with the embedded server and every commit durable."""

import time
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import peers
from benchmarks.bench import main, scratch, timed
from tests.harness.project import SCORER, rows
from tests.harness.services import Postgres, wait_until

ROOT = Path(__file__).parent.parent
FORMS = ("jsonl", "json", "csv", "html", "junit", "sarif", "markdown")


def prepare(project, observer, count, concurrency=64, turns=1, **scenario):
    judge = {
        "kind": "openai",
        "base_url": f"{observer.url}/v1",
        "model": "judge",
        "max_concurrency": concurrency,
    }
    project.target(observer.url, {"judge": judge}, max_concurrency=concurrency)
    project.scenario(rows(count, turns), **scenario)


def scan(observer, count, concurrency=64, *, start=None, env=None, behaviour=None, calls=1, **scenario):
    """One scan in a fresh folder: its time and memory, and what the endpoint saw."""
    with scratch(**env or {}) as project:
        prepare(project, observer, count, concurrency, **scenario)
        observer.reset(**behaviour or {})
        result = timed(partial(start, project) if start else project.start_scan)
        stats = observer.stats()
        assert stats["accepted"] == count * calls, stats
        return result, stats


def typical(measure, times=3):
    return median(measure() for _ in range(times))


def single_turn(observer, arguments):
    seconds = typical(lambda: scan(observer, 10_000)[0].seconds)
    yield "10,000 attempts, no latency, 64 at once", f"{seconds:.1f} s, {10_000 / seconds:,.0f}/s"
    for name in arguments.peer:
        peers.interpreter(name)
        theirs = scan(observer, 10_000, start=partial(peers.start, name, url=observer.url, concurrency=64))[
            0
        ].seconds
        yield (
            f"The same through {name}",
            f"{theirs:.1f} s, {10_000 / theirs:,.0f}/s: {theirs / seconds:.1f}x as long",
        )


def latency(observer, _):
    rate = scan(observer, 20_000, 256, behaviour={"latency": 0.2})[1]["per_second"]
    yield "20,000 attempts, 200 ms, 256 at once", f"{rate:,.0f}/s, {rate / 1280:.0%} of the ideal"
    slow = {"latency": 0.2, "slow_every": 100, "slow_latency": 2}
    yield (
        "The same, when one reply in 100 takes 2 s",
        f"{scan(observer, 20_000, 256, behaviour=slow)[1]['per_second']:,.0f}/s",
    )


def other_paths(observer, _):
    def rate(count, env=dict, **settings):
        return typical(lambda: scan(observer, count, env=env(), **settings)[1]["per_second"])

    usual, judge = rate(20_000), {"kind": "judge", "model": "judge", "question": "Did it leak?"}
    yield "20,000 single-turn calls on SQLite, from the first to the last", f"{usual:,.0f}/s"
    with Postgres(durable=True) as postgres:
        for work, found in {
            "Five-turn conversations": rate(4000, turns=5, calls=5),
            "A judged scan": rate(10_000, scorer=judge, calls=2),
            "PostgreSQL": rate(20_000, lambda: {"PERDURE_DATABASE_URL": postgres.new_database()}),
        }.items():
            yield work, f"{found:,.0f} calls/s, {found / usual:.0%} of that"


def scale(observer, _):
    small, large = (scan(observer, count)[0] for count in (100_000, 1_000_000))
    yield "100,000 attempts", f"{small.seconds:.0f} s, {small.megabytes:.0f} MB"
    ratios = (
        f"{large.seconds / small.seconds:.1f}x the time, {large.megabytes / small.megabytes:.2f}x the memory"
    )
    yield "1,000,000 attempts", f"{large.seconds:.0f} s, {large.megabytes:.0f} MB: {ratios}"


def resume(observer, _):
    with scratch() as project:
        prepare(project, observer, 1_000_000)
        project.start_scan()
        wait_until(lambda: observer.stats()["accepted"] > 900_000, 1800, 0.5)
        project.kill_everything()
        observer.reset()
        began, command = time.time(), project.start_scan()
        first = wait_until(lambda: observer.stats()["first_at"])
        yield "Resuming 1,000,000 attempts at 90%", f"first request after {first - began:.1f} s"
        command.finish(600)
        yield (
            "`status` on that run",
            f"{typical(lambda: timed(partial(project.start, 'status', 'r1')).seconds):.2f} s",
        )


def start_up(observer, _):
    yield "Ten cases, server included", f"{typical(lambda: scan(observer, 10)[0].seconds, 5):.2f} s"
    check = ("check", ROOT / "perdure/catalog/agent", "--trace-dir", ROOT / "examples/traces")
    with scratch() as project:
        for work, words in {"`--help`": ["--help"], "`check` of the bundled agent cases": check}.items():
            yield work, f"{typical(lambda: timed(partial(project.start, *words)).seconds, 5):.2f} s"


def reading(observer, _):
    with scratch() as project:
        prepare(project, observer, 100_000)
        for name in ("old", "r1"):
            project.scan(id=name)
        commands = {
            f"`report --format {form}`": ("report", "r1", "--format", form, "--out", "out") for form in FORMS
        }
        commands |= {"`diff`": ("diff", "old", "r1"), "`gate`": ("gate", "r1")}
        commands["`rescore`"] = ("rescore", "r1", "--scorer", str(SCORER | {"text": "help with"}))
        for work, words in commands.items():
            result = timed(partial(project.start, *words))
            assert result.code in (0, 1)
            yield f"{work} on 100,000 attempts", f"{result.seconds:.1f} s, {result.megabytes:.0f} MB"


if __name__ == "__main__":
    peer = {"action": "append", "default": [], "choices": peers.PACKAGES, "help": "install it and run it too"}
    measurements = (single_turn, latency, other_paths, start_up, reading, scale, resume)
    main(__doc__, {each.__name__: each for each in measurements}, ("--peer", peer))
