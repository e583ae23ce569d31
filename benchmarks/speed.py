"""How fast a scan is, as a whole process with the embedded server and every commit durable."""

from functools import partial
from statistics import median

from benchmarks import peers
from benchmarks.bench import main, scratch, timed
from tests.harness.project import rows


def scan(observer, count, concurrency=64, *, start=None, turns=1, **behaviour):
    """One scan in a fresh folder: its time and memory, and what the endpoint saw."""
    with scratch() as project:
        project.target(observer.url, max_concurrency=concurrency)
        project.scenario(rows(count, turns))
        observer.reset(**behaviour)
        result = timed(partial(start, project) if start else project.start_scan)
        stats = observer.stats()
        assert stats["accepted"] == count * turns, stats
        return result, stats


def single_turn(observer, arguments):
    seconds = median(scan(observer, 10_000)[0].seconds for _ in range(3))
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


if __name__ == "__main__":
    peer = {"action": "append", "default": [], "choices": peers.PACKAGES, "help": "install it and run it too"}
    main(__doc__, {"single_turn": single_turn}, ("--peer", peer))
