"""How a forge or a model is reached: through which proxy, trusting which certificates, and what to say on failure."""

import ipaddress
import os
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
from socksio import SOCKSError

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import one_line, shorten, strip_hidden

# httpx passes on the second as it is, when a proxy does not speak SOCKS.
NO_ANSWER = (httpx2.HTTPError, SOCKSError)
PROXY_WANTS_PASSWORD = 407

_PROXY_SCHEMES = {"http": "http", "https": "https", "socks": "socks5", "socks5": "socks5", "socks5h": "socks5h"}


@dataclass(frozen=True)
class Proxy:
    url: httpx2.URL = field(repr=False)  # It may hold a password.
    setting: str

    def __str__(self) -> str:
        return f"the proxy {self.url.netloc.decode()} ({self.setting})"


@dataclass(frozen=True)
class Route:
    """The way to one server. Only the settings that bear on that server are read, so no other can break it."""

    server: str  # Host and port, for messages.
    secure: bool
    proxy: Proxy | None

    @classmethod
    def to(cls, url: str) -> "Route":
        target = urlsplit(url)
        direct = _is_this_machine(target.hostname or "") or _is_exempt(target)
        proxy = None if direct else _proxy(target)
        return cls(server=target.netloc.rpartition("@")[2], secure=target.scheme == "https", proxy=proxy)

    def client_options(self) -> dict[str, Any]:
        """Arguments for an httpx client, or for an SDK's subclass of one."""
        proxy = None
        if self.proxy:
            trusted = _certificates() if self.proxy.url.scheme == "https" else None
            proxy = httpx2.Proxy(self.proxy.url, ssl_context=trusted)
        return {"trust_env": False, "proxy": proxy, "verify": _certificates() if self.secure else True}

    @property
    def through(self) -> str:
        """Goes after the server's name, since a proxy may have answered in its place."""
        return f" through {self.proxy}" if self.proxy else ""

    def no_answer(self, error: BaseException) -> str:
        """What went wrong and the next step, without a full stop."""
        said = f"{self.server} gave no answer{self.through} ({_cause(error)})."
        if is_untrusted(error):
            return f"{said} Its certificate is not trusted: check its name and date, or set SSL_CERT_FILE to its CA's"
        if any(isinstance(each, ssl.SSLError) and each.reason == "WRONG_VERSION_NUMBER" for each in _chain(error)):
            return f"{said} The other side does not speak TLS: try http:// in its address"
        if self.proxy:
            return f"{said} {self.proxy_advice}"
        return f"{said} Check the address and the network"

    @property
    def proxy_advice(self) -> str:
        return f"Check the proxy's address and password, or add {self.server} to NO_PROXY"


def is_untrusted(error: BaseException) -> bool:
    """No retry can mend this."""
    return any(isinstance(each, ssl.SSLCertVerificationError) for each in _chain(error))


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified  # Servers print 0.0.0.0 as their address.


def _is_exempt(target: SplitResult) -> bool:
    host = target.hostname or ""
    port = target.port or (443 if target.scheme == "https" else 80)
    if listed := getproxies().get("no"):
        return any(_covers(entry, host, port) for entry in listed.lower().replace(",", " ").split())
    return bool(proxy_bypass(host))  # The exceptions in the system's settings, on macOS and Windows.


def _covers(entry: str, host: str, port: int) -> bool:
    """One entry of NO_PROXY: `*`, an address, a range, or a domain with all below it, perhaps on one port."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    try:
        named = urlsplit(entry if "://" in entry else f"//{entry}")
        same_port = named.port in (None, port)
    except ValueError:
        return False
    domain = (named.hostname or "").lstrip("*.")
    return entry == "*" or (same_port and f".{host.rstrip('.')}".endswith(f".{domain}"))


def _proxy(target: SplitResult) -> Proxy | None:
    proxies = getproxies()
    kind = next((kind for kind in (target.scheme, "all") if proxies.get(kind, "").strip()), None)
    if not kind:
        return None
    variables = (f"{kind}_proxy", f"{kind.upper()}_PROXY")
    setting = next((name for name in variables if os.environ.get(name)), "the system's proxy setting")
    written = proxies[kind].strip()
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(written if "://" in written else f"http://{written}")
        if url.scheme in _PROXY_SCHEMES and url.host and (url.port or 0) < 2**16:
            return Proxy(url.copy_with(scheme=_PROXY_SCHEMES[url.scheme]), setting)
    raise ReviewMemoryError(
        f"{setting} is not an http://, https:// or socks5:// address. Correct it, or add {target.hostname} to NO_PROXY."
    )


def _certificates() -> ssl.SSLContext:
    """Those that SSL_CERT_FILE or SSL_CERT_DIR names, else the system's."""
    try:
        return httpx2.create_ssl_context()
    except OSError:
        variable = "SSL_CERT_FILE" if os.environ.get("SSL_CERT_FILE") else "SSL_CERT_DIR"
        raise ReviewMemoryError(
            f"{variable} names {os.environ.get(variable)}, where no PEM certificate can be read. "
            "Correct it, or unset it."
        ) from None


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while True:
        earlier = chain[-1].__cause__ or chain[-1].__context__
        if earlier is None or earlier in chain:
            return chain
        chain.append(earlier)


def _cause(error: BaseException) -> str:
    for each in _chain(error):
        if isinstance(each, ssl.SSLCertVerificationError):
            return getattr(each, "verify_message", None) or "certificate refused"
    failure = next((each for each in _chain(error) if isinstance(each, NO_ANSWER)), error)
    if isinstance(failure, httpx2.ConnectError | httpx2.ProxyError | SOCKSError) and str(failure):
        return shorten(one_line(strip_hidden(str(failure))), 80)
    return type(failure).__name__  # The text of other errors may quote a header.
