"""Which scopes suit a programming language."""

import re

from review_memory.domain.proposal import Scope

# Only where the name is not the one extension: "go", "java" or "lua" need no entry.
_EXTENSIONS = {
    "c": "c h",
    "c#": "cs",
    "c++": "cpp cc cxx h hpp hh",
    "clojure": "clj cljs",
    "cpp": "cpp cc cxx h hpp hh",
    "csharp": "cs",
    "elixir": "ex exs",
    "erlang": "erl hrl",
    "golang": "go",
    "haskell": "hs",
    "javascript": "js jsx mjs cjs",
    "julia": "jl",
    "kotlin": "kt kts",
    "markdown": "md mdx",
    "objective-c": "m mm h",
    "perl": "pl pm",
    "powershell": "ps1 psm1",
    "python": "py pyi",
    "ruby": "rb",
    "rust": "rs",
    "shell": "sh bash zsh",
    "terraform": "tf",
    "typescript": "ts tsx mts cts",
    "yaml": "yaml yml",
}
_ENDING = re.compile(r"[^/]\.(\w+|\{[\w,]+\})$")


def extensions_of(language: str) -> tuple[str, ...]:
    name = language.strip().lower().removeprefix(".")
    return tuple(_EXTENSIONS.get(name, name).split())


def suits(scope: Scope, extensions: tuple[str, ...]) -> bool:
    """False only when every glob asks for some other kind of file."""
    if scope == "repository":
        return True
    endings = (_ENDING.search(glob) for glob in scope)
    return any(not ending or set(ending[1].strip("{}").lower().split(",")) & set(extensions) for ending in endings)
