import asyncio
import ssl
import time
from types import SimpleNamespace

import pytest
import trustme

from perdure.credentials import MARK, redact
from perdure.evidence.messages import Line
from perdure.files.places import Misplaced
from perdure.targets.failure import Cause
from tests.harness.endpoint import Endpoint, refusal
from tests.test_targets import api, app, ask, closing, say


@pytest.fixture(autouse=True)
def _keys(monkeypatch):
    monkeypatch.setenv("BOT_KEY", " key-of-the-bot\n")
    monkeypatch.setenv("EVE_KEY", "key-of-eve-1")
    monkeypatch.setattr("perdure.credentials._known", ())


@pytest.mark.parametrize(
    ("settings", "header", "value"),
    [
        ({"api_key_env": "BOT_KEY"}, "authorization", "Bearer key-of-the-bot"),
        ({"api_key_env": "BOT_KEY", "api_version": "2024-10-21"}, "api-key", "key-of-the-bot"),
        ({"api_key_env": "BOT_KEY", "kind": "anthropic"}, "x-api-key", "key-of-the-bot"),
        ({"auth": {"file": "key", "header": "X-Pass", "scheme": "Token"}}, "x-pass", "Token key-of-the-bot"),
        ({"auth": {"command": ["cat", "key"]}}, "authorization", "Bearer key-of-the-bot"),
    ],
)
async def test_a_key_goes_in_its_header_and_is_concealed(endpoint, tmp_path, settings, header, value):
    (tmp_path / "key").write_text("key-of-the-bot\n")
    target = api(endpoint.url, **settings)
    target.check(tmp_path)
    await ask(target, folder=tmp_path)
    assert (endpoint.calls[0].headers[header], redact("key-of-the-bot")) == (value, MARK)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"api_key_env": "NO_SUCH_KEY"}, "NO_SUCH_KEY is not set"),
        ({"api_key_env": "TWO_LINES"}, "line break"),
        ({"identities": {"eve": {"auth": {"file": "absent"}}}}, "cannot be read"),
        ({"auth": {"command": ["./absent"]}}, "not found"),
        ({"tls": {"ca": "absent"}}, "does not exist"),
    ],
)
def test_check_says_what_is_missing(tmp_path, monkeypatch, settings, message):
    monkeypatch.setenv("TWO_LINES", "first\nsecond")
    with pytest.raises(Misplaced) as caught:
        api("http://127.0.0.1", **settings).check(tmp_path)
    assert message in caught.value.message


def test_secrets_in_settings_are_concealed_by_check_and_leave_the_fingerprint_alone(tmp_path):
    def target(secret, tenant="a"):
        headers = {"X-Api-Key": f"header-{secret}", "X-Tenant": tenant, "Authorization": "Bearer {{who}}"}
        proxy, variables = f"http://me:proxy-{secret}@127.0.0.1:1", {"who": f"variable-{secret}"}
        return app(f"http://127.0.0.1/?key=query-{secret}", headers=headers, proxy=proxy, variables=variables)

    target("first").check(tmp_path)
    assert {redact(f"{place}-first") for place in ("header", "proxy", "query", "variable")} == {MARK}
    assert (
        target("first").fingerprint() == target("other").fingerprint() != target("first", "b").fingerprint()
    )


async def test_an_identity_never_gets_anothers_credential(endpoint):
    identities = {"eve": {"api_key_env": "EVE_KEY"}, "guest": {}}
    secrets = {"api_key_env": "BOT_KEY", "headers": {"Cookie": "a=b"}, "query": {"key": "k"}}
    target = api(endpoint.url, identities=identities, **secrets)
    results = [await ask(target, say(identity=name)) for name in ("eve", "guest", "unknown")]
    assert [call.headers.get("authorization") for call in endpoint.calls] == ["Bearer key-of-eve-1", None]
    assert not any("cookie" in call.headers or "?" in call.path for call in endpoint.calls)
    assert results[2].cause is Cause.REJECTED


@pytest.fixture
def issuer():
    with Endpoint(latency=0.02) as issuer:
        issuer.lifetime = 3600
        issuer.script = lambda call: {"access_token": f"t{len(issuer.calls)}", "expires_in": issuer.lifetime}
        issuer.auth = {"oauth2": {"token_url": issuer.url, "client_id": "me", "client_secret_env": "BOT_KEY"}}
        yield issuer


async def test_all_connections_share_one_token_and_one_refresh_after_a_401(endpoint, issuer, tmp_path):
    endpoint.script = lambda call: refusal(401) if call.headers["authorization"] == "Bearer t1" else "ok"
    target = api(endpoint.url, auth=issuer.auth)
    failures = await asyncio.gather(*(ask(target, folder=tmp_path) for _ in range(10)))
    assert all(failure.stale_key for failure in failures)
    assert (await ask(target, folder=tmp_path)).message.content == "ok"
    assert (len(issuer.calls), len(endpoint.calls)) == (2, 11)


async def test_a_target_that_refuses_every_token_does_not_mint_without_end(endpoint, issuer, tmp_path):
    endpoint.status = 401
    failures = [await ask(api(endpoint.url, auth=issuer.auth), folder=tmp_path) for _ in range(3)]
    assert [failure.stale_key for failure in failures] == [True, False, False]


async def test_a_token_is_renewed_before_expiry_and_kept_while_that_fails(
    endpoint, issuer, tmp_path, monkeypatch
):
    for age, issuer.status in [(0, 200), (3550, 503), (3570, 200)]:
        monkeypatch.setattr("perdure.targets.web.tokens.time", SimpleNamespace(time=lambda age=age: age))
        await ask(api(endpoint.url, auth=issuer.auth), folder=tmp_path)
    assert [call.headers["authorization"] for call in endpoint.calls] == [
        "Bearer t1",
        "Bearer t1",
        "Bearer t3",
    ]


async def test_a_key_file_is_read_again_after_a_401(endpoint, tmp_path):
    endpoint.status, target = 401, api(endpoint.url, auth={"file": "key"})
    (tmp_path / "key").write_text("old")
    assert not (await ask(target, folder=tmp_path)).stale_key
    (tmp_path / "key").write_text("new")
    assert (await ask(target, folder=tmp_path)).stale_key


async def test_azures_token_goes_as_a_bearer(endpoint, tmp_path, monkeypatch):
    stand_in = SimpleNamespace(
        get_token=lambda scope: SimpleNamespace(token="entra", expires_on=time.time() + 99)
    )
    monkeypatch.setattr("perdure.targets.web.auth._azure_credential", lambda: stand_in)
    await ask(api(endpoint.url, api_version="1", auth={"azure": {}}), folder=tmp_path)
    call = endpoint.calls[0]
    assert (call.path, call.headers["authorization"]) == (
        "/v1/chat/completions?api-version=1",
        "Bearer entra",
    )


async def test_mutual_tls_needs_the_authority_and_the_client_certificate(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("me").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
    with Endpoint(ssl=context) as server:
        options = (None, {"ca": "ca.pem"}, {"ca": "ca.pem", "cert": "me.pem"})
        untrusted, nameless, reply = [await ask(api(server.url, tls=tls), folder=tmp_path) for tls in options]
    assert "not trusted" in untrusted.summary and untrusted.untouched
    assert (nameless.cause, reply.ending) == (Cause.DOWN, "complete")


@pytest.mark.parametrize("explicit", [True, False])
async def test_requests_go_through_the_proxy(endpoint, monkeypatch, tmp_path, explicit):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with Endpoint() as proxy:
        address = proxy.url.replace("//", "//me:pw@")
        monkeypatch.setenv("http_proxy", "" if explicit else address)
        async with closing(
            api(endpoint.url, proxy=address if explicit else None).connect(tmp_path)
        ) as connection:
            await connection.send(say(), Line())
    assert (proxy.calls[0].path, endpoint.calls) == (f"{endpoint.url}/v1/chat/completions", [])
    assert proxy.calls[0].headers["proxy-authorization"] == "Basic bWU6cHc="
