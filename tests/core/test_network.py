"""Proxies, certificates and gateways, for forges and models alike. Every server here is on loopback."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from shutil import which

import anyio
import pytest

from review_memory.core import network
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.network import Route
from review_memory.engines.api import connect_api
from review_memory.engines.choice import configured_engine
from review_memory.engines.model import Busy, TooLarge
from review_memory.forges.connect import connect
from tests.support.forges import github  # noqa: F401
from tests.support.model import Reply, engines_answered_by


@pytest.fixture(autouse=True)
def no_network_settings(monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)


@pytest.fixture
def model(monkeypatch):
    with engines_answered_by(lambda request: "Hello.", monkeypatch) as scripted:
        yield scripted


def ask(engine="openai:m", times=1):
    async def asking():
        async with connect_api(configured_engine(engine)) as connected:
            return [(await connected.ask("Greet.", "Hello?", 50)).text for _ in range(times)]

    return anyio.run(asking)


@pytest.fixture(params=["forge", "openai:m", "anthropic:m"])
def reach(request, monkeypatch):
    """A function that makes one request, with the fake that answers it as its `fake`."""
    if request.param == "forge":
        fake, store = request.getfixturevalue("github"), request.getfixturevalue("store")
        fake.add_pull()

        def call():
            with closing(connect(store.repo, "github")) as client:
                return len(client.pulls.open()) == 1
    else:
        fake = request.getfixturevalue("model")

        def call():
            return ask(request.param) == ["Hello."]

    call.fake = fake
    return call


@contextmanager
def listening(handle):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            seen.append(self.client_address)
            handle(self.request)

    seen = []
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}", seen
        server.shutdown()


def answering(text):
    def handle(connection):
        connection.recv(65536)
        connection.sendall(text)
        while connection.recv(65536):
            pass

    return handle


def as_if_remote(monkeypatch):
    monkeypatch.setattr(network, "_is_this_machine", lambda host: False)


@pytest.mark.parametrize(
    ("url", "no_proxy", "proxied"),
    [
        *((f"http://{host}:8/v1", "", False) for host in ("localhost", "LOCALHOST.", "llm.localhost", "127.0.0.2")),
        *((f"http://{host}:8/v1", "", False) for host in ("[::1]", "0.0.0.0", "[::ffff:127.0.0.1]")),
        ("https://localhost.corp.test", "", True),
        ("https://127.0.0.1.corp.test", "", True),
        *(("https://git.corp.test", entry, False) for entry in ("*", "a, *", "corp.test", ".CORP.test", "*.corp.test")),
        *(("https://git.corp.test", entry, False) for entry in ("git.corp.test:443", "a b https://git.corp.test")),
        *(("https://git.corp.test", entry, True) for entry in ("orp.test", "git.corp.test:80", "[,:x,.", "10.0.0.0/8")),
        ("http://192.0.2.7:8000", "192.0.2.0/24", False),
        ("http://192.0.2.7:8000", "192.0.2.7:8000", False),
        ("http://192.0.2.7:8000", "192.0.2.8/29", True),
        ("http://[2001:db8::7]", "2001:db8::/32", False),
    ],
)
def test_which_servers_go_through_the_proxy(monkeypatch, url, no_proxy, proxied):
    monkeypatch.setenv("ALL_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)

    assert bool(Route.to(url).proxy) == proxied


@pytest.mark.parametrize("proxy", ["socks4://me:hush@p.test", "http://me:hush@p.test:x", "http://", "p.test:99999"])
def test_an_unusable_proxy_is_named_without_its_password_and_only_where_it_applies(monkeypatch, proxy):
    monkeypatch.setenv("HTTPS_PROXY", proxy)

    with pytest.raises(ReviewMemoryError, match=r"(?i)^HTTPS_PROXY is not an http") as failure:
        Route.to("https://git.corp.test")

    assert "hush" not in str(failure.value)
    assert Route.to("http://git.corp.test").proxy is None


def test_this_machine_is_reached_directly_whatever_the_settings(reach, monkeypatch):
    with listening(lambda connection: None) as (proxy, seen):
        monkeypatch.setenv("HTTP_PROXY", f"http://{proxy}")
        monkeypatch.setenv("ALL_PROXY", f"socks4://{proxy}")
        monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")

        assert reach() and not seen


def test_a_socks_proxy_carries_the_request(reach, monkeypatch):
    def socks(client):
        client.recv(16)
        client.sendall(b"\x05\x00")
        client.recv(64)
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(reach.fake._server.server_address) as server:
            relay({client: server, server: client})

    def relay(targets):
        """One thread serves both ways, so that none is left reading a closed socket."""
        with suppress(ConnectionError):
            while True:
                source = select.select(targets, [], [])[0][0]
                data = source.recv(65536)
                if not data:
                    return
                targets[source].sendall(data)

    as_if_remote(monkeypatch)
    with listening(socks) as (proxy, seen):
        monkeypatch.setenv("ALL_PROXY", f"socks://{proxy}")

        assert reach() and seen


@pytest.mark.parametrize(
    ("scheme", "answer"),
    [
        ("http", b"HTTP/1.1 407 Who\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"),
        ("http", b"?\r\n\r\n"),
        ("socks5", b"HTTP/1.1 400"),
    ],
)
def test_a_failing_proxy_is_named_with_the_way_around_it(reach, monkeypatch, scheme, answer):
    as_if_remote(monkeypatch)
    with listening(answering(answer)) as (proxy, _):
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:hush@{proxy}")
        with pytest.raises((ReviewMemoryError, Busy), match=f"through the proxy {proxy} .*to NO_PROXY") as failure:
            reach()

    assert "hush" not in str(failure.value)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem -subj /CN=test"
    command = ["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem", folder / "key.pem"


@pytest.mark.skipif(not which("openssl"), reason="needs openssl")
def test_a_private_certificate_is_trusted_once_it_is_named(reach, certificate, monkeypatch):
    for name, value in reach.fake.env.items():
        monkeypatch.setenv(name, value.replace("http://", "https://"))
    with pytest.raises((ReviewMemoryError, Busy), match=r"does not speak TLS"):
        reach()

    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), reach.fake._server
    context.load_cert_chain(*certificate)
    monkeypatch.setattr(server, "get_request", lambda: (context.wrap_socket(server.socket.accept()[0], True), ("", 0)))
    with pytest.raises(ReviewMemoryError, match=r"not trusted.*SSL_CERT_FILE"):
        reach()

    for unusable in ("missing.pem", __file__):
        monkeypatch.setenv("SSL_CERT_FILE", unusable)
        with pytest.raises(ReviewMemoryError, match=r"SSL_CERT_FILE names .* no PEM certificate"):
            reach()

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    assert reach()


@pytest.mark.parametrize(
    ("status", "refusal"),
    [
        (400, "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."),
        (400, "Please use max_completion_tokens."),
        (422, "max_tokens: Extra inputs are not permitted"),
    ],
)
def test_a_gateway_that_refuses_the_older_limit_gets_the_newer_from_then_on(model, status, refusal):
    model.script = lambda request: Reply(refusal, status=status) if "max_tokens" in request.body else "Hello."

    assert ask(times=2) == ["Hello."] * 2
    assert [request.body.get("max_completion_tokens") for request in model.requests] == [None, 50, 50]


def test_a_limit_that_is_too_high_is_not_sent_again_under_another_name(model):
    model.script = lambda request: Reply("'max_tokens' or 'max_completion_tokens' is too large: 50.", status=400)

    with pytest.raises(TooLarge):
        ask()

    assert len(model.requests) == 1
