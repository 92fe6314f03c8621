"""Choosing the forge for a clone or a URL. Nothing is requested until it is used."""

from dataclasses import dataclass

from review_memory.core.git import Repository
from review_memory.forges.api import Api
from review_memory.forges.credentials import sign_in
from review_memory.forges.forge import Forge, History, Pulls, Reviews
from review_memory.forges.gitea.history import GiteaHistory
from review_memory.forges.gitea.pulls import GiteaPulls, GiteaReviews
from review_memory.forges.github.details import Details
from review_memory.forges.github.history import GitHubHistory
from review_memory.forges.github.pulls import GitHubPulls, GitHubReviews
from review_memory.forges.gitlab.history import GitLabHistory
from review_memory.forges.gitlab.pulls import GitLabPulls, GitLabReviews
from review_memory.forges.site import Site


@dataclass
class _Connected:
    site: Site
    api: Api
    history: History
    pulls: Pulls
    reviews: Reviews

    def close(self) -> None:
        self.api.close()


def _github(api: Api) -> Forge:
    return _Connected(api.site, api, GitHubHistory(api, Details(api)), GitHubPulls(api), GitHubReviews(api))


def _gitlab(api: Api) -> Forge:
    return _Connected(api.site, api, GitLabHistory(api), GitLabPulls(api), GitLabReviews(api))


def _gitea(api: Api) -> Forge:
    return _Connected(api.site, api, GiteaHistory(api), GiteaPulls(api), GiteaReviews(api))


_FORGES = {"github": _github, "gitlab": _gitlab, "gitea": _gitea}


def connect(repo: Repository, kind_or_url: str | None = None) -> Forge:
    """`kind_or_url` is `github`, `gitlab`, `gitea`, or a project's or pull request's URL. Close what it returns."""
    site, token = sign_in(repo, kind_or_url)
    return _FORGES[site.kind](Api(site, token))
