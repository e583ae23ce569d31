"""The long form of the fault suite: seeded schedules of three faults each."""

import argparse
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.harness.faults import Schedule, Trial


def trial(seed):
    schedule = Schedule.of(seed)
    with tempfile.TemporaryDirectory(prefix="perdure-faults-") as folder:
        try:
            repeats = Trial(Path(folder), schedule, seed).run()
        except Exception:
            print(f"seed {seed} FAILED: {schedule}\n{traceback.format_exc()}", flush=True)
            return None
    print(f"seed {seed}: {repeats} repeated, {schedule}", flush=True)
    return repeats


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=range(100))
    parser.add_argument("--parallel", type=int, default=3)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.parallel) as pool:
        results = list(pool.map(trial, arguments.seeds))
    print(f"{len(results) - results.count(None)} of {len(results)} schedules ended with the right verdicts")
    sys.exit(None in results)
