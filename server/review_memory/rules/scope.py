"""Which files a rule is about."""

import fnmatch
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache
from os.path import commonprefix

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import Scope
from review_memory.core.text import HIDDEN

_WILD = re.compile(r"[*?\[{]")
_UNSAFE = re.compile(r"[`\n\r\t]|^!|!$|^\w:|(^|/)\.\.(/|$)")  # It would break its line, negate, or lead outside.
_MOST_GLOBS = 20
_MOST_EXPANSIONS = 200
_CACHED = 1 << 16


def applies(scope: Scope, path: str) -> bool:
    """Globs read as in .gitignore: one without a slash matches at any depth, and a folder covers its files."""
    if scope == "repository":
        return True
    names = path_names(path)
    return any(fits(pattern, names) for glob in scope for pattern in patterns(glob))


@lru_cache(maxsize=256)
def path_names(path: str) -> tuple[str, ...]:
    """macOS may spell an accent as two characters."""
    names = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return tuple(name for name in names if name not in ("", "."))


@lru_cache(maxsize=_CACHED)
def patterns(glob: str) -> list[tuple[str, ...]]:
    """Each alternative of a glob, as one part for each name of a path from the root."""
    spellings = [_anchored(re.sub(r"\\(.)", _unescaped, glob))]
    if "{" in glob:
        import bracex

        try:
            spellings += bracex.expand(spellings[0], limit=1000)
        except bracex.ExpansionLimitException:
            return []
    return [path_names(spelling) for spelling in dict.fromkeys(spellings)]


def fits(pattern: Sequence[str], names: Sequence[str]) -> bool:
    """Whether the pattern names this path, or a folder above it."""
    reached = [0]  # How many names the parts so far may have used up.
    for part in pattern:
        if part == "**":
            reached = list(range(reached[0], len(names)))
        else:
            matches = name_matcher(part)
            reached = [count + 1 for count in reached if count < len(names) and matches(names[count])]
        if not reached:
            return False
    return True


@lru_cache(maxsize=_CACHED)
def name_matcher(part: str) -> Callable[[str], object]:
    """Brackets are a set of characters, and also stand for themselves, as in the folder `app/[id]`."""
    if not _WILD.search(part):
        return part.__eq__
    as_written = re.compile(fnmatch.translate(part.replace("[", "[[]"))).match
    if "[" not in part:
        return as_written
    from wcmatch import glob as wc

    as_set = wc.compile(part, flags=wc.DOTGLOB | wc.FORCEUNIX).match
    return lambda name: as_written(name) or as_set(name)


def reaches_into(glob: str, folder: str) -> bool:
    """Whether the glob could match a file in this folder, which has a final slash or is the empty root."""
    literal = _WILD.split(f"{_anchored(glob)}/", maxsplit=1)[0]
    return literal.startswith(folder) or folder.startswith(literal)


def check_scope(scope: str | Sequence[str]) -> Scope:
    """The scope in its stored form, or an error for a glob that a file could not hold as text."""
    globs = [scope] if isinstance(scope, str) else scope
    cleaned = tuple(dict.fromkeys(with_slashes(glob).removeprefix("./") for glob in globs))
    if len(cleaned) > _MOST_GLOBS:
        raise ReviewMemoryError(f"A scope holds at most {_MOST_GLOBS} globs. Use wider ones.")
    if not cleaned or {"repository", "**", "**/*", "*", ".", "/"} & set(cleaned):
        return "repository"
    for glob in cleaned:
        if not glob or HIDDEN.search(glob) or _UNSAFE.search(glob):
            raise ReviewMemoryError(f"{glob!a} is not a glob inside the repository. Write one like src/**/*.py.")
        explicit_globs((glob,))  # It refuses a glob with too many alternatives.
    return cleaned


def with_slashes(glob: str) -> str:
    """A backslash is Windows' separator, unless it escapes both of a pair of brackets."""
    if "\\]" in glob or "\\)" in glob:
        glob = re.sub(r"\\([][()])", r"\1", glob)
    return glob.strip().replace("\\", "/")


def explicit_globs(scope: Scope) -> tuple[str, ...]:
    """The scope spelled so that other tools read it as we do: from the root, without braces."""
    import bracex

    if scope == "repository":
        return ("**",)
    try:
        expanded = [each for glob in scope for each in bracex.expand(glob, limit=_MOST_EXPANSIONS)]
    except bracex.ExpansionLimitException:
        raise ReviewMemoryError(f"A glob expands to over {_MOST_EXPANSIONS} patterns. Use * instead.") from None
    spelled = [spelling for glob in expanded for spelling in _spellings(glob)]
    return tuple(dict.fromkeys([*spelled, *map(_with_literal_brackets, spelled)]))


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
    last = anchored.rpartition("/")[2]
    has_wildcard_or_extension = re.search(r"[*?\[]|.\.", last)
    if re.fullmatch(r"\[.*\]", last) or not has_wildcard_or_extension:
        return [itself, f"{anchored}/**"]
    return [itself]


def _with_literal_brackets(glob: str) -> str:
    """Other tools read a name such as `[id]` only as a set of characters."""
    if "[[]" in glob:
        return glob
    return re.sub(r"(?<![^/])\[+(?=[\w.=-]+\]+(?:[./]|$))", lambda found: "[[]" * len(found[0]), glob)


def _unescaped(escape: re.Match[str]) -> str:
    """A person may escape a character in a line or a header. A set of one says the same."""
    return f"[{escape[1]}]" if escape[1] in "*?[" else escape[1]


def _anchored(glob: str) -> str:
    name = glob.rstrip("/")
    return name.lstrip("/") if "/" in name or name == "**" else f"**/{name}"


def _folder(glob: str) -> str:
    """The part before any wildcard."""
    literal = _WILD.split(_anchored(glob), maxsplit=1)[0]
    return literal[: literal.rfind("/") + 1]
