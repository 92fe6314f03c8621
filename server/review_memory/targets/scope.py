"""Which files a rule is about."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from os.path import commonprefix

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.proposal import Scope
from review_memory.domain.text import HIDDEN

_WILD = re.compile(r"[*?\[{]")
_MOST_GLOBS = 20
_MOST_EXPANSIONS = 200


def applies(scope: Scope, path: str) -> bool:
    """Globs read as in .gitignore: one without a slash matches at any depth, and a folder covers its files."""
    path = path.replace("\\", "/").removeprefix("./")
    return scope == "repository" or any(_may_match(glob, path) and _matcher(glob)(path) for glob in scope)


def reaches_into(glob: str, folder: str) -> bool:
    """Whether the glob could match a file in this folder, which has a final slash or is the empty root."""
    literal = _WILD.split(f"{_anchored(glob)}/", maxsplit=1)[0]
    return literal.startswith(folder) or folder.startswith(literal)


def check_scope(scope: str | Sequence[str]) -> Scope:
    """The scope in its stored form, or an error for a glob that a file could not hold as text."""
    globs = [scope] if isinstance(scope, str) else scope
    cleaned = tuple(dict.fromkeys(glob.strip().replace("\\", "/").removeprefix("./") for glob in globs))
    if len(cleaned) > _MOST_GLOBS:
        raise ReviewMemoryError(f"A scope holds at most {_MOST_GLOBS} globs. Use wider ones.")
    if not cleaned or {"repository", "**", "**/*", "*", ".", "/"} & set(cleaned):
        return "repository"
    for glob in cleaned:
        if not glob or HIDDEN.search(glob) or re.search(r"[`\n\r\t]|^!|!$|^\w:|(^|/)\.\.(/|$)", glob):
            raise ReviewMemoryError(f"{glob!a} is not a glob inside the repository. Write one like src/**/*.py.")
        explicit_globs((glob,))
    return cleaned


def explicit_globs(scope: Scope) -> tuple[str, ...]:
    """The scope spelled so that other tools read it as we do: from the root, without braces."""
    import bracex

    if scope == "repository":
        return ("**",)
    try:
        expanded = [each for glob in scope for each in bracex.expand(glob, limit=_MOST_EXPANSIONS)]
    except bracex.ExpansionLimitException:
        raise ReviewMemoryError(f"A glob expands to over {_MOST_EXPANSIONS} patterns. Use * instead.") from None
    return tuple(dict.fromkeys(spelling for glob in expanded for spelling in _spellings(glob)))


def common_folder(scope: Scope) -> str:
    """The deepest folder that holds every match, with a final slash. The root is empty."""
    shared = commonprefix([_folder(glob) for glob in explicit_globs(scope)])  # noqa: RUF071 - cut at a slash below
    return shared[: shared.rfind("/") + 1]


def covers(outer: Scope, inner: Scope) -> bool:
    """Whether every match of `inner` is evidently a match of `outer`."""
    wide = explicit_globs(outer)
    return all(glob in wide or applies(outer, glob) for glob in explicit_globs(inner))


def _spellings(glob: str) -> list[str]:
    """A plain last name may be a file or a folder. A file at the root keeps its slash."""
    anchored = _anchored(glob)
    if glob.endswith("/"):
        return [f"{anchored}/**"]
    itself = anchored if "/" in anchored or anchored == "**" else f"/{anchored}"
    return [itself] if re.search(r"[*?\[]|.\.", anchored.rpartition("/")[2]) else [itself, f"{anchored}/**"]


def _anchored(glob: str) -> str:
    name = glob.rstrip("/")
    return name.lstrip("/") if "/" in name or name == "**" else f"**/{name}"


def _may_match(glob: str, path: str) -> bool:
    """A path that lacks one of the glob's literal pieces cannot match, which spares compiling most globs."""
    return all(piece in path for piece in _literal_pieces(glob))


@lru_cache(maxsize=4096)
def _literal_pieces(glob: str) -> list[str]:
    return re.split(r"[\[{].*[\]}]|[*?/\\]", glob)


def _folder(glob: str) -> str:
    """The part before any wildcard."""
    literal = _WILD.split(_anchored(glob), maxsplit=1)[0]
    return literal[: literal.rfind("/") + 1]


@lru_cache(maxsize=4096)
def _matcher(glob: str) -> Callable[[str], bool]:
    from wcmatch import glob as wc
    from wcmatch._wcparse import PatternLimitException

    pattern = _anchored(glob)
    try:
        return wc.compile([pattern, f"{pattern}/**"], flags=wc.GLOBSTAR | wc.BRACE | wc.DOTGLOB | wc.FORCEUNIX).match
    except PatternLimitException:
        return lambda _: False
