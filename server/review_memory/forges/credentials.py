"""Finding the token that belongs to one API. A remote or a URL never decides whose token that is."""

import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import urlsplit

from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.core.git import Repository
from review_memory.core.programs import find_program
from review_memory.core.remotes import origin
from review_memory.forges.site import (
    API_VARIABLES,
    HOST_VARIABLES,
    PUBLIC,
    Kind,
    Site,
    UnknownKind,
    api_of,
    is_loopback,
    locate,
    named_url,
)

_GITHUB = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_GITLAB = ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "GL_TOKEN")
_GITEA = ("GITEA_TOKEN",)
_CLIENTS: dict[Kind, tuple[str, ...]] = {
    "github": ("gh", "auth", "token", "--hostname"),
    "gitlab": ("glab", "config", "get", "token", "--host"),
}
_CLIENT_SECONDS = 3
_FITS_A_HEADER = re.compile(r"[!-~]+")


@dataclass(frozen=True)
class Token:
    source: str  # A variable's or a program's name, for messages.
    secret: str = field(repr=False)


def sign_in(repo: Repository, kind_or_url: str | None = None) -> tuple[Site, Token | None]:
    try:
        site = locate(repo, kind_or_url)
    except UnknownKind:
        if kind_or_url:
            raise
        # A company's server is of the kind whose client is signed in to it.
        for kind in _CLIENTS:
            with suppress(UsageError):
                site = locate(repo, kind)
                token = find_token(site)
                if token:
                    return site, token
        raise
    return site, find_token(site)


def find_token(site: Site) -> Token | None:
    for name in _token_variables(site):
        if secret := os.environ.get(name, "").strip():
            if not _FITS_A_HEADER.fullmatch(secret):
                raise ReviewMemoryError(f"{name} holds characters that no token has. Set it again.")
            return Token(name, secret)
    if site.kind not in _CLIENTS:
        return None
    client, *arguments = _CLIENTS[site.kind]
    program = find_program(client)
    own_api = origin(site.api) == origin(api_of(site.kind, site.web))
    is_private = site.api.startswith("https:") or is_loopback(site.api)
    if not (program and own_api and is_private):
        return None
    secret = _ask_client(program, *arguments, urlsplit(site.web).netloc)
    return Token(client, secret) if _FITS_A_HEADER.fullmatch(secret) else None


def how_to_sign_in(site: Site) -> str:
    """A clause that completes "To do that, ..."."""
    usable = _token_variables(site)
    if site.kind == "gitea":
        return "set GITEA_TOKEN" if usable else f"set GITEA_HOST={site.web.removeprefix('https://')} and GITEA_TOKEN"
    client = _CLIENTS[site.kind][0]
    if usable:
        return f"set {usable[0]} or run `{client} auth login`"
    if site.kind == "gitlab":
        token = _GITLAB[0]
    elif site.host.endswith(".ghe.com"):
        token = _GITHUB[0]
    else:
        token = _ENTERPRISE[0]
    server = site.web.removeprefix("https://")
    return f"set {HOST_VARIABLES[site.kind][0]}={server} and {token}, or run `{client} auth login`"


def _token_variables(site: Site) -> tuple[str, ...]:
    """Those whose token belongs to this site's API."""
    if site.kind == "gitea":  # No one server is the usual one, so the token's own must be named.
        return _GITEA if named_url(*HOST_VARIABLES["gitea"]) == site.web else ()
    return _github_variables(site) if site.kind == "github" else _gitlab_variables(site)


def _github_variables(site: Site) -> tuple[str, ...]:
    named_api = named_url(*API_VARIABLES["github"])
    if named_api and origin(named_api) == origin(site.api):  # As in Actions, on any server.
        return _GITHUB if site.api == "https://api.github.com" else (*_GITHUB, *_ENTERPRISE)
    if site.api == "https://api.github.com":
        resident = (named_url(*HOST_VARIABLES["github"]) or "").endswith(".ghe.com")
        return () if named_api or resident else _GITHUB
    if named_url(*HOST_VARIABLES["github"]) == site.web:
        return _GITHUB if site.host.endswith(".ghe.com") else _ENTERPRISE
    return ()


def _gitlab_variables(site: Site) -> tuple[str, ...]:
    owners = [named_url(*API_VARIABLES["gitlab"]), named_url(*HOST_VARIABLES["gitlab"])]
    origins = [origin(url) for url in owners if url] or [f"https://{PUBLIC['gitlab']}"]
    return _GITLAB if origin(site.api) in origins else ()


@cache
def _ask_client(*command: str) -> str:
    # Both clients would echo a token variable for whatever host they were asked about.
    hidden = {*_GITHUB, *_ENTERPRISE, *_GITLAB, "OAUTH_TOKEN", "CI_JOB_TOKEN"}
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    env |= {"GH_NO_UPDATE_NOTIFIER": "1", "GLAB_CHECK_UPDATE": "false"}
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=_CLIENT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode("utf-8", "replace").strip()
