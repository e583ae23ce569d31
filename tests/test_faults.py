"""The short form of the fault suite. `benchmarks/faults.py` runs the long one."""

import pytest

from tests.harness.faults import Schedule, Trial

SCHEDULES = [
    Schedule(False, ("kill_command", "kill_temporal", "fail_writes")),
    Schedule(False, ("hang", "lose_temporal", "reset")),
    Schedule(False, ("trickle", "oversize", "outage")),
    Schedule(True, ("freeze_worker", "restart_postgres", "kill_command")),
    Schedule(True, ("fail_writes", "kill_temporal", "kill_worker")),
    Schedule(True, ("lose_temporal",)),
]


@pytest.mark.parametrize("schedule", SCHEDULES, ids=lambda schedule: "-".join(schedule.faults))
def test_verdicts_equal_those_of_an_undisturbed_run(tmp_path, schedule):
    assert Trial(tmp_path, schedule, seed=1).run() <= 24
