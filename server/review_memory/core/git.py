"""Finding the repository and running git in it."""

import os
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.remotes import is_spelled_out, parse_address, project_as_written, project_of

if TYPE_CHECKING:
    from git import Git

# A git hook exports these, and they would aim our commands at another repository or index.
_REDIRECTING = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}


class GitError(ReviewMemoryError):
    pass


class NoRepository(ReviewMemoryError):
    pass


def _git(
    folder: Path,
    args: tuple[str, ...],
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    ours = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C", **(env or {})}
    try:
        return subprocess.run(
            ["git", "-C", folder, *args], input=stdin, capture_output=True, env=inherited | ours, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"`git {args[0]}` gave no answer in {timeout:.0f} seconds") from None
    except FileNotFoundError:
        raise GitError("git is not on PATH. Install git and run the command again.") from None


def _why_no_repository(folder: Path, said: str) -> str:
    """`git init` is advice only where there is no repository, and not where git refuses one."""
    cause = next((line for line in said.splitlines() if line.startswith("fatal: ")), said).removeprefix("fatal: ")
    if "safe.directory" in said:
        command = said[said.rfind("\n") + 1 :].strip()  # Git ends with the command, which names the root.
        return f"git refuses {folder}, because another user owns it. If you trust it, run `{command}`."
    if cause.startswith("not a git repository ("):
        return f"{folder} is not in a git worktree ({cause}). Change to a clone, or run `git init`."
    if "must be run in a work tree" in cause:
        return f"{folder} is not in a git worktree, but in a bare repository or a .git folder. Change to a clone."
    return f"git cannot open a repository at {folder} ({cause}). Correct that, so that `git status` works there."


def _text(output: bytes) -> str:
    return output.decode("utf-8", "surrogateescape").rstrip("\r\n")


@dataclass(frozen=True)
class Repository:
    root: Path  # The worktree that the command runs in.
    git_dir: Path
    common_dir: Path
    has_items_of: Callable[[str], bool] | None = field(default=None, compare=False, kw_only=True)  # Set by the store.
    object_format: str = field(default="sha1", compare=False, kw_only=True)

    @classmethod
    def discover(cls, folder: Path) -> "Repository":
        facts = ("--show-object-format", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
        done = _git(folder, ("rev-parse", *facts))
        if done.returncode:
            raise NoRepository(_why_no_repository(folder, _text(done.stderr)))
        object_format, *folders = _text(done.stdout).split("\n")
        root, git_dir, common_dir = (Path(each).resolve() for each in folders)
        return cls(root, git_dir, common_dir, object_format=object_format)

    def output(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, timeout: float | None = None
    ) -> bytes:
        return self.output_and_warnings(*args, stdin=stdin, env=env, timeout=timeout)[0]

    def output_and_warnings(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, timeout: float | None = None
    ) -> tuple[bytes, bytes]:
        done = _git(self.root, args, stdin, env, timeout)
        if done.returncode:
            raise GitError(f"`git {args[0]}` failed: {_text(done.stderr).strip() or f'exit {done.returncode}'}")
        return done.stdout, done.stderr

    def run(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, timeout: float | None = None
    ) -> str:
        return _text(self.output(*args, stdin=stdin, env=env, timeout=timeout))

    def ask(self, *args: str) -> str | None:
        """Run a query whose failure means "no"."""
        done = _git(self.root, args)
        return None if done.returncode else _text(done.stdout)

    def commit(self, name: str) -> str | None:
        """The commit that a ref or a hash names, if it is here."""
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def tip(self, name: str) -> str | None:
        """Like `commit`, for code that reads objects anyway: a hash or a full ref then starts no process."""
        is_plain = name.isalnum() or name.startswith("refs/")
        if not is_plain or any(sign in name for sign in "^~:@\r\n") or not name.isascii():
            return self.commit(name)
        found = self._object(f"{name}^{{commit}}")
        return found[0] if found else None

    def object_content(self, name: str) -> bytes:
        found = self._object(name)
        if found is None:
            raise GitError(f"git cannot read the object {name}. Run `git fetch`, and then `git fsck`.")
        return found[1]

    def close(self) -> None:
        """End the process that reads objects. The next read starts another."""
        if reader := vars(self).pop("_reader", None):
            reader.clear_cache()

    def _object(self, name: str) -> tuple[str, bytes] | None:
        if self.object_format != "sha1":  # GitPython reads no other.
            header, _, rest = self.output("cat-file", "--batch", stdin=f"{name}\n".encode()).partition(b"\n")
            return (header.split()[0].decode(), rest[:-1]) if rest else None
        try:
            found, _, _, content = self._reader.get_object_data(name)
        except (ValueError, OSError) as error:
            if " missing" not in str(error):
                self.close()  # The process has died.
            return None
        return os.fsdecode(found), content

    @cached_property
    def _reader(self) -> "Git":
        """One git process serves every object."""
        from git import Git

        reader = Git(self.root)
        reader.update_environment(GIT_DIR=str(self.git_dir))
        return reader

    def ask_once(self, *args: str) -> str | None:
        """A query about commits that are named by hash, whose answer therefore stays the same."""
        if self._answers.get(args) is None:
            self._answers[args] = self.ask(*args)
        return self._answers[args]

    def run_once(self, *args: str) -> str:
        """Like `ask_once`, for a query that must not fail."""
        answer = self.ask_once(*args)
        return self.run(*args) if answer is None else answer  # The second try raises git's reason.

    @cached_property
    def _answers(self) -> dict[tuple[str, ...], str | None]:
        return {}

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", "--end-of-options", older, newer) is not None

    def files(self, *pathspecs: str) -> list[str]:
        """Tracked and untracked paths, without ignored ones. A tracked one may be deleted on disk."""
        listed = self.run("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *pathspecs)
        return sorted(dict.fromkeys(filter(None, listed.split("\0"))))  # Nearly in order, so quick to sort.

    @cached_property
    def main_root(self) -> Path:
        """Where local evidence lives, so that removing a linked worktree loses none."""
        if self.git_dir == self.common_dir:
            return self.root
        return self.common_dir.parent if self.common_dir.name == ".git" else self.common_dir

    @cached_property
    def remotes(self) -> dict[str, str]:
        """Their URLs, in the order in which reviews are likeliest to happen there: upstream, origin, the others."""
        return {name: self._spelled_out(name, urls[0]) for name, urls in self._written_remotes.items()}

    @cached_property
    def project(self) -> str:
        """Where this clone's reviews happen: a fork's upstream, else its origin."""
        from review_memory.core.records.item import LOCAL_PROJECT  # The guard's hook has no time to import records.

        project = next(filter(None, map(project_of, self.remotes.values())), LOCAL_PROJECT)
        written = (project_as_written(urls[-1]) for urls in self._written_remotes.values())
        former = next(filter(None, written), LOCAL_PROJECT)
        # An item's id holds this name, so under a new one it would be collected and labelled again.
        if former != project and self.has_items_of and self.has_items_of(former):
            return former
        return project

    @cached_property
    def _written_remotes(self) -> dict[str, list[str]]:
        """A remote may have several URLs. Git fetches from the first."""
        urls: dict[str, list[str]] = {}
        for key, url in self._settings:
            if key.startswith("remote."):
                urls.setdefault(key.removeprefix("remote.").removesuffix(".url"), []).append(url)
        return {name: urls[name] for name in ("upstream", "origin", *urls) if name in urls}

    def _spelled_out(self, remote: str, url: str) -> str:
        """Expand `url.BASE.insteadOf` only in a shorthand. On a whole URL it leads to a mirror, without reviews."""
        if is_spelled_out(url):
            return url
        expanded = self.ask("remote", "get-url", "--", remote) or ""
        return expanded if parse_address(expanded) else url

    @cached_property
    def person(self) -> str:
        name = dict(self._settings).get("user.name")
        return name or os.environ.get("USER") or os.environ.get("USERNAME") or "unknown"

    @property
    def signs_commits(self) -> bool:
        value = dict(self._settings).get("commit.gpgsign", "")
        return value.lower() not in ("", "false", "no", "off", "0")

    @cached_property
    def _settings(self) -> list[tuple[str, str]]:
        """All of git's that we use, in one process. A key may come more than once."""
        listed = self.ask("config", "-z", "--get-regexp", r"^(remote\..*\.url|user\.name|commit\.gpgsign)$") or ""
        settings = []
        for entry in filter(None, listed.split("\0")):
            key, has_value, value = entry.partition("\n")
            settings.append((key, value if has_value else "true"))
        return settings
