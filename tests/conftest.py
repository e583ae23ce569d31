import json
import os

import pytest

from perdure.client import Client
from perdure.reports.records import jsonl
from perdure.reports.report import Report
from perdure.worker.embedded import Embedded
from tests.harness.endpoint import Endpoint
from tests.harness.project import Project
from tests.harness.services import Cluster, Postgres, free_port


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("TEMPORAL_", "PERDURE_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def endpoint():
    endpoint = Endpoint()
    endpoint.port = free_port()  # tests stop it and start it again
    with endpoint:
        yield endpoint


@pytest.fixture
def project(tmp_path, endpoint):
    """A folder whose target `bot` is the endpoint."""
    with Project(tmp_path / "project") as project:
        project.target(endpoint.url)
        yield project


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as postgres:
        yield postgres


@pytest.fixture(params=["sqlite", "postgresql"])
def either_store(request, project):
    if request.param == "postgresql":
        project.env["PERDURE_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()


@pytest.fixture
def cluster(tmp_path, project):
    with Cluster(tmp_path / "cluster") as cluster:
        project.env["TEMPORAL_ADDRESS"] = cluster.address
        yield cluster


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with Embedded(tmp_path_factory.mktemp("home")) as server:
        yield server


class Scanner:
    """The Python API on one long-lived embedded server, which is quicker than a command for each run."""

    def __init__(self, project, home):
        self._project, self._home, self._client = project, home, None

    @property
    def client(self):
        if not self._client:
            with self._project.store() as store:
                url = self._project.env.get("PERDURE_DATABASE_URL") or f"sqlite:///{store.location}"
            self._client = Client(self._project.folder / "perdure.yaml", home=self._home, database_url=url)
        return self._client

    async def __call__(self, scenario="scan", target="bot", id="r1", **options):
        return await self.client.run(scenario, target, id=id, **options)

    async def attempts(self, run="r1"):
        return [json.loads(line) for line in jsonl(Report(self.client.store, await self.client.status(run)))]

    async def verdicts(self, run="r1"):
        return {attempt["case"]: attempt["verdict"] for attempt in await self.attempts(run)}


@pytest.fixture
def scan(project, shared_server):
    scanner = Scanner(project, shared_server.home)
    yield scanner
    if scanner._client:
        scanner.client.close()
