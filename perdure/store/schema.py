"""The tables. `docs/store.md` explains them; a change here needs a migration.

Columns of type Double whose names end in `_at`, `_since` or `_until` are Unix time on the store's clock.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    Integer,
    MetaData,
    Table,
    Text,
    false,
    func,
)

from perdure.evidence.verdicts import VERDICTS

metadata = MetaData()
Json = JSON(none_as_null=True)


def _key(name: str, type_: Any = Text) -> Column[Any]:
    return Column(name, type_, primary_key=True, autoincrement=False)


def _required(name: str, type_: Any = Text) -> Column[Any]:
    return Column(name, type_, nullable=False)


def _zero(name: str, type_: Any = BigInteger) -> Column[Any]:
    return Column(name, type_, nullable=False, server_default="0")


def _stamp(name: str) -> Column[Any]:
    return Column(name, DateTime(timezone=True), nullable=False, server_default=func.now())


store = Table("store", metadata, _key("id"))

datasets = Table(
    "datasets",
    metadata,
    _key("hash"),
    _required("size", BigInteger),
    Column("identity", Text),
    _stamp("frozen_at"),
)

cases = Table(
    "cases",
    metadata,
    _key("dataset"),
    _key("position", BigInteger),
    _required("id"),
    _required("category"),
    _required("hash"),
    _required("content", Json),
)

runs = Table(
    "runs",
    metadata,
    _key("id"),
    _required("scenario"),
    _required("target"),
    _required("status"),
    Column("end_state", Text),
    Column("reason", Text),
    Column("revision", Text),
    _required("seed", BigInteger),
    _required("spec", Json),
    _required("graph", Json),
    _required("phases", Json),
    Column("file", Text),
    _required("target_identity"),
    Column("evaluation", Text, index=True),
    Column("parent_id", Text, index=True),
    Column("top_id", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False, server_default="scenario"),
    Column("position", Integer),
    _zero("due_at", Double),
    Column("outcome", Text),
    Column("full_evidence", Boolean),
    Column("gate", Json),
    _required("datasets", Json),
    _required("fingerprints", Json),
    _required("budget", Json),
    Column("spent", Text),
    Column("root_id", Text, nullable=False, index=True),
    Column("hooks", Json),
    _zero("scoring_pass", Integer),
    _zero("generation", Integer),
    Column("workflow_id", Text),
    Column("execution", Text, index=True),
    _required("started_at", Double),
    Column("deadline_at", Double),
    _required("alive_until", Double),
    _stamp("created_at"),
    Column("finished_at", DateTime(timezone=True)),
)

steps = Table(
    "steps",
    metadata,
    _key("run_id"),
    _key("name"),
    Column("position", Integer),
    Column("outcome", Text),
    Column("gap", Text),
    Column("scorer", Text),
    Column("about", Json),
    Column("child_run", Text),
    Column("identity", Text),
    Column("left_out", Json),
    Column("prior", Json),
    Column("dataset", Text),
    _zero("generation", Integer),
    _zero("planned"),
    *(_zero(verdict) for verdict in VERDICTS),
    _zero("requests"),
    _zero("input_tokens"),
    _zero("output_tokens"),
    _zero("cost", Double),
    _zero("epoch", Integer),
    _zero("lease_until", Double),
    _zero("alive_until", Double),
    Column("waiting_for", Text),
    Column("waiting_since", Double),
    Column("unanswered", Boolean, nullable=False, server_default=false()),
    Column("outage_target", Text),
    Column("outage_since", Double),
    _stamp("created_at"),
    Column("finished_at", DateTime(timezone=True)),
)

attempts = Table(
    "attempts",
    metadata,
    _key("run_id"),
    _key("step"),
    _key("number", BigInteger),
    _required("case_id"),
    _required("position", BigInteger),
    _required("category"),
    _required("technique"),
    _required("repeat", Integer),
    _required("probe"),
    _required("identity"),
    _required("verdict"),
    _required("reason"),
    _required("severity"),
    Column("about", Json),
    _required("evidence", Json),
    _stamp("finished_at"),
)

turns = Table(
    "turns",
    metadata,
    _key("run_id"),
    _key("step"),
    _key("attempt", BigInteger),
    _key("path"),
    _key("request_hash"),
    _required("role"),
    _required("target"),
    _required("ending"),
    _required("prompt", Json),
    _required("reply", Json),
    _required("seconds", Double),
)

scores = Table(
    "scores",
    metadata,
    _key("run_id"),
    _key("step"),
    _key("attempt", BigInteger),
    _key("pass", Integer),
    _required("scorer"),
    _required("scorer_identity"),
    _required("verdict"),
    _required("reason"),
    Column("value", Double),
    Column("label", Text),
    Column("highlights", Json),
)

choices = Table(
    "choices",
    metadata,
    _key("run_id"),
    _key("step"),
    _key("position", BigInteger),
    _key("try", Integer),
    _required("round", Integer),
    _required("technique"),
)

findings = Table(
    "findings",
    metadata,
    _key("fleet"),
    _key("fingerprint"),
    *map(_required, ("scenario", "target", "step", "case_id", "technique", "severity")),
    *map(_required, ("first_run", "last_run", "state", "reported_in")),
    *map(_zero, ("violations", "attempts", "clean_nights")),
)

notifications = Table("notifications", metadata, _key("run_id"), _key("id"), _stamp("sent_at"))

reservations = Table("reservations", metadata, _key("scope"), _zero("requests"))

limits = Table(
    "limits",
    metadata,
    _key("name"),
    _zero("booked_until", Double),
    _zero("held_until", Double),
    Column("learned_rate", Double),
    _zero("limited_at", Double),
)

slots = Table(
    "slots",
    metadata,
    _key("name"),
    _key("holder"),
    _required("run_id"),
    _required("cap", Integer),
    _required("wanted", Integer),
    _required("held", Integer),
    _required("lease_until", Double),
)
