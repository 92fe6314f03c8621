"""Where a project's API is. The answer comes from remotes and the environment, never from committed files."""

import os
import re
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import urlsplit

from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.core.git import Repository
from review_memory.core.remotes import Address, origin, parse_address, split_url
from review_memory.core.text import is_web_link

Kind = Literal["github", "gitlab", "gitea"]  # Forgejo has Gitea's API.

NAMES: dict[Kind, str] = {"github": "GitHub", "gitlab": "GitLab", "gitea": "Gitea"}
PUBLIC: dict[Kind, str] = {"github": "github.com", "gitlab": "gitlab.com", "gitea": "gitea.com"}
_FORGEJO_HOSTS = re.compile(r"codeberg\.org|.*forgejo.*")
HOST_VARIABLES: dict[Kind, tuple[str, ...]] = {
    "github": ("GH_HOST", "GITHUB_HOST", "GITHUB_SERVER_URL"),
    "gitlab": ("GITLAB_HOST", "GL_HOST", "GITLAB_URI", "GITLAB_URL", "CI_SERVER_URL"),
    "gitea": ("GITEA_HOST",),
}
API_VARIABLES: dict[Kind, tuple[str, ...]] = {"github": ("GITHUB_API_URL",), "gitlab": ("CI_API_V4_URL",), "gitea": ()}
_CI_SERVER: dict[Kind, str] = {"github": "GITHUB_SERVER_URL", "gitlab": "CI_SERVER_URL"}

_PULL_PATHS: dict[Kind, re.Pattern[str]] = {
    "gitlab": re.compile(r"(.+?)(?:/-)?/merge_requests/(\d{1,12})(?:[/.].*)?"),
    "github": re.compile(r"([^/]+/[^/]+)/pull/(\d{1,12})(?:[/.].*)?"),
    "gitea": re.compile(r"(.+?/.+?)/pulls/(\d{1,12})(?:[/.].*)?"),
}
_PROJECT_PATH = re.compile(r"(?!\.\.?/)[\w.-]+(?:/(?!\.\.?(?:/|$))[\w.-]+)+")


class UnknownKind(ReviewMemoryError):
    pass


@dataclass(frozen=True)
class Site:
    kind: Kind
    web: str
    path: str  # owner/name, or group/subgroup/name
    api: str
    pull: int | None = None  # The pull request that a pasted URL named.

    @property
    def host(self) -> str:
        return urlsplit(self.web).hostname or ""

    @property
    def project(self) -> str:
        return f"{self.host}{urlsplit(self.web).path}/{self.path}".lower()

    @property
    def graphql(self) -> str:
        named = os.environ.get("GITHUB_GRAPHQL_URL", "")
        return named if named and origin(named) == origin(self.api) else f"{self.api.removesuffix('/v3')}/graphql"


def names_forge(source: str) -> bool:
    return source in NAMES or is_web_link(source.lower())


def base_remote(repo: Repository) -> str | None:
    """Where reviews happen: a fork's upstream, else origin."""
    return next(iter(repo.remotes), None)


def push_remote(repo: Repository) -> str | None:
    return "origin" if "origin" in repo.remotes else base_remote(repo)


def locate(repo: Repository, kind_or_url: str | None = None) -> Site:
    """Find the project that a URL names, else the clone's own."""
    kind = next((each for each in NAMES if each == kind_or_url), None)
    if kind_or_url and not kind:
        return _locate_url(repo, kind_or_url)
    addresses = _remote_addresses(repo)
    if not addresses:
        raise ReviewMemoryError(
            "This clone has no HTTPS or SSH remote, so its forge is unknown. "
            "Add one with `git remote add origin URL`, or give a pull request's URL."
        )
    address = _first_of_kind(addresses, kind) if kind else addresses[0]
    evident = _evident_kind(address)
    if kind and evident not in (kind, None) and address.host in PUBLIC.values():
        raise UsageError(f"This clone's remote is on {address.host}. Use `{evident}` in place of `{kind}`.")
    return _site(kind or evident or _only_configured_kind(address), address, is_remote=True)


def likely_kind(repo: Repository) -> Kind:
    """For a hint, which must not fail."""
    try:
        return locate(repo).kind
    except ReviewMemoryError:
        return "github"


def is_own_project(repo: Repository, site: Site) -> bool:
    return any(_project_path(site.web, each).lower() == site.path.lower() for each in _remote_addresses(repo))


def fork_of(repo: Repository, site: Site) -> str | None:
    """The path of the project that this clone pushes to, if that is not `site`."""
    address = parse_address(repo.remotes.get(push_remote(repo) or "", ""))
    path = _project_path(site.web, address) if address else site.path
    return None if path.lower() == site.path.lower() else path


def is_loopback(url: str) -> bool:
    return split_url(url).hostname in ("127.0.0.1", "localhost", "::1")


def named_url(*variables: str) -> str | None:
    """The first of these variables that is set, as a URL. A bare host means HTTPS, except on this machine."""
    name = next((name for name in variables if os.environ.get(name, "").strip()), None)
    if not name:
        return None
    url = os.environ[name].strip()
    if "://" not in url:
        scheme = "http" if is_loopback(f"//{url}") else "https"
        url = f"{scheme}://{url}"
    parts = split_url(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError(f"{name} is not a host or an HTTP address. Correct it, or unset it.")
    return origin(url) + parts.path.rstrip("/")


def api_of(kind: Kind, web: str) -> str:
    host = urlsplit(web).hostname or ""
    if kind == "gitlab":
        return f"{web}/api/v4"
    if kind == "gitea":
        return f"{web}/api/v1"
    return f"https://api.{host}" if host == "github.com" or host.endswith(".ghe.com") else f"{web}/api/v3"


def _remote_addresses(repo: Repository) -> list[Address]:
    return list(filter(None, map(parse_address, repo.remotes.values())))


def _first_of_kind(addresses: list[Address], kind: Kind) -> Address:
    """The first that may be on such a forge, else the first of all."""
    for address in addresses:
        if _evident_kind(address) in (kind, None):
            return address
    return addresses[0]


def _locate_url(repo: Repository, url: str) -> Site:
    address = parse_address(url)
    if not address:
        raise UsageError("That is not a forge address. Give `github`, `gitlab`, `gitea`, or a pull request's URL.")
    is_remote = any(each.web == address.web for each in _remote_addresses(repo))
    for kind, pattern in _PULL_PATHS.items():
        found = pattern.fullmatch(address.path)
        if found and (kind != "gitea" or _evident_kind(address) in (kind, None)):
            project = _site(kind, replace(address, path=found[1]), is_remote=is_remote)
            return replace(project, pull=int(found[2]))
    kind = _evident_kind(address) or _only_configured_kind(address)
    address = replace(address, path=re.sub(r"(?:/-)?/(?:pulls|merge_requests)$", "", address.path))
    return _site(kind, address, is_remote=is_remote)


def _evident_kind(address: Address) -> Kind | None:
    if _named_gitea_serves(address):  # Its Actions also set GitHub's variables, to their own server.
        return "gitea"
    for kind in NAMES:
        named = (named_url(variable) or "" for variable in (*HOST_VARIABLES[kind], *API_VARIABLES[kind]))
        if address.host == PUBLIC[kind] or any(_serves(url, address) for url in named):
            return kind
    if address.host.endswith(".ghe.com"):
        return "github"
    if _FORGEJO_HOSTS.fullmatch(address.host):
        return "gitea"
    return next((kind for kind in NAMES if kind in address.host), None)


def _named_gitea_serves(address: Address) -> bool:
    return _serves(named_url(*HOST_VARIABLES["gitea"]) or "", address)


def _only_configured_kind(address: Address) -> Kind:
    kinds = [kind for kind in NAMES if _named_api(kind, address, is_remote=True) or _named_web(kind, address)]
    if len(kinds) != 1:
        raise UnknownKind(
            f"Nothing says whether {address.host} is GitHub, GitLab or Gitea. "
            f"Set GH_HOST or GITLAB_HOST to {address.web}, or GITEA_HOST for Gitea and Forgejo."
        )
    return kinds[0]


def _serves(url: str, address: Address) -> bool:
    """An SSH remote says nothing about the web server's scheme or port."""
    return split_url(url).hostname == address.host if address.ssh else origin(url) == address.web


def _named_web(kind: Kind, address: Address) -> str | None:
    named = list(filter(None, map(named_url, HOST_VARIABLES[kind])))
    for url in named:
        if _serves(url, address):
            return url
    if not address.ssh or address.host in PUBLIC.values():
        return None
    # A company's SSH host often differs from its web host.
    private = [url for url in named if split_url(url).hostname not in PUBLIC.values()]
    return private[0] if private else None


def _named_api(kind: Kind, address: Address, *, is_remote: bool) -> str | None:
    """The API that the environment names, unless it plainly belongs to another server."""
    api = named_url(*API_VARIABLES[kind])
    if not api or _serves(api, address):
        return api
    if api == api_of(kind, f"https://{PUBLIC[kind]}"):
        return None
    if server := named_url(_CI_SERVER[kind]):
        is_same_server = _serves(server, address) or (is_remote and origin(server) == origin(api))
        return api if is_same_server else None
    return api if is_remote or address.host == PUBLIC[kind] else None


def _project_path(web: str, address: Address) -> str:
    prefix = urlsplit(web).path.lstrip("/")  # GitLab and Gitea can be served below a folder.
    return address.path.removeprefix(f"{prefix}/") if prefix and not address.ssh else address.path


def _site(kind: Kind, address: Address, *, is_remote: bool) -> Site:
    web = _named_web(kind, address) or address.web
    path = _project_path(web, address)
    if not _PROJECT_PATH.fullmatch(path) or (kind != "gitlab" and path.count("/") != 1):
        raise UsageError(
            f"That address on {address.host} does not name a {NAMES[kind]} project. "
            f"Give one like {web}/OWNER/NAME, or a pull request's URL."
        )
    return Site(kind, web, path, _named_api(kind, address, is_remote=is_remote) or api_of(kind, web))
