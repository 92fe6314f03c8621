"""Reading a remote's URL: the server and the project that it names."""

import re
import subprocess
from dataclasses import dataclass
from functools import cache
from urllib.parse import SplitResult, unquote, urlsplit

from review_memory.core.programs import find_program

_SAME_HOST = {
    "ssh.github.com": "github.com",
    "www.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "www.gitlab.com": "gitlab.com",
}
_WEB_SCHEMES = ("http", "https")
_USUAL_SCHEMES = (*_WEB_SCHEMES, "ssh", "git")
_SCP_REMOTE = re.compile(r"(?:[^/@]+@)?([^/:\\]{2,}):(?!//)(.+)")
_SSH_ALIAS = re.compile(r"\w[\w-]*|git(?:hub|lab)\.com[-_.][\w-]+")


@dataclass(frozen=True)
class Address:
    """A remote or a pasted URL, without its user name and password."""

    web: str  # The server's front page.
    path: str
    ssh: bool = False

    @property
    def host(self) -> str:
        return urlsplit(self.web).hostname or ""


def parse_address(url: str) -> Address | None:
    """A local path has no address."""
    parts = _split_remote(url)
    if not parts or not parts.hostname:
        return None
    path = unquote(_path(parts))
    if parts.scheme not in _WEB_SCHEMES:
        host = _behind_ssh_alias(parts.hostname)
        host = f"[{host}]" if ":" in host else _SAME_HOST.get(host, host)
        return Address(f"https://{host}", path, ssh=True)
    host = _SAME_HOST.get(parts.hostname, parts.hostname)
    return Address(f"https://{host}" if host in _SAME_HOST.values() else origin(url), path)


def project_of(url: str) -> str | None:
    """host/owner/name, the same however the remote spells its server."""
    parts, address = _split_remote(url), parse_address(url)
    if not parts or not address or not address.path:
        return None
    return f"{address.host}/{_path(parts)}".lower()


def project_as_written(url: str) -> str | None:
    """The name under which the first release stored a clone's items: it took the URL's host at its word."""
    parts = _split_remote(url)
    if not parts or parts.scheme not in _USUAL_SCHEMES or not _path(parts):
        return None
    return f"{parts.hostname}/{_path(parts)}".lower()


def is_spelled_out(url: str) -> bool:
    """Whether a URL names a server and a project by itself, unlike the shorthand `work:shop`."""
    parts = _split_remote(url)
    if not parts or not parts.hostname or "/" not in _path(parts):
        return False
    return parts.hostname == "localhost" or ":" in parts.hostname or not _SSH_ALIAS.fullmatch(parts.hostname)


def origin(url: str) -> str:
    """Scheme, host and port: the unit that a token belongs to."""
    parts = split_url(url)
    authority = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{authority.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


def split_url(url: str) -> SplitResult:
    """Every part of a malformed URL is empty."""
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        return urlsplit("")
    return parts


def _split_remote(url: str) -> SplitResult | None:
    short = None if "://" in url else _SCP_REMOTE.fullmatch(url)
    parts = split_url(f"ssh://{short[1]}/{short[2]}" if short else url)
    return parts if parts.hostname and parts.scheme in (*_USUAL_SCHEMES, "git+ssh", "ssh+git") else None


def _path(parts: SplitResult) -> str:
    return parts.path.strip("/").removesuffix(".git")


@cache
def _behind_ssh_alias(host: str) -> str:
    """People with two accounts write `git@work:owner/name`. `ssh -G` reads their config and connects to nothing."""
    ssh = find_program("ssh") if _SSH_ALIAS.fullmatch(host) else None
    if not ssh:
        return host
    try:
        listed = subprocess.run([ssh, "-G", host], stdin=subprocess.DEVNULL, capture_output=True, timeout=2).stdout
    except (OSError, subprocess.TimeoutExpired):
        return host
    found = re.search(rb"^hostname ([\w.-]+)", listed, re.MULTILINE)
    return found[1].decode().lower() if found else host
