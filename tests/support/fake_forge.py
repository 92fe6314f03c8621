"""What the loopback forges share: one project's pull requests, a request log, and faults to inject.

def test_something(forge, store):  # `forge` runs the test against both; import it from tests.support.forges
    pull = forge.add_pull(files={"cart.py": "@@ -0,0 +1 @@\\n+import os"})
    forge.say(pull, "alice", "Use pathlib.", path="cart.py")
"""

import gzip
import json
import re
import subprocess
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "loopback-token-0123456789"
ACCOUNT = "rule-keeper"
CUT = "cut the connection"


@dataclass
class Reply:
    status: int = 200
    body: object = None  # Bytes go out as they are, anything else as JSON.
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: object


@dataclass(eq=False)
class FakeNote:
    id: int
    pull: "FakePull" = field(repr=False)
    author: str | None
    body: str
    created_at: str
    updated_at: str
    kind: str = "conversation"  # Or "inline", or "summary".
    root: int | None = None
    path: str | None = None
    line: int | None = None
    resolved: bool = False
    outdated: bool = False
    reactions: list = field(default_factory=list)  # (login, "+1")
    raw: dict = field(default_factory=dict)  # Laid over the payload.


@dataclass(eq=False)
class FakePull:
    number: int
    created_at: str
    updated_at: str
    author: str | None = "dev"
    state: str = "open"  # Or "merged", or "closed".
    title: str = "A change"
    body: str = ""
    draft: bool = False
    branch: str = "topic"
    base: str = "main"
    fork: str | None = None
    head: str = "a" * 40  # Unless the bare repository has the branch.
    files: dict | None = None  # Path to patch, None for a binary. By default, the branch's real diff.
    renames: dict = field(default_factory=dict)  # New path to old.
    notes: list = field(default_factory=list, repr=False)
    mergeable: bool | None = True  # None while the forge works it out.
    pushed_at: str | None = None
    verdicts: list = field(default_factory=list)  # (login, whether they approve, head, time)
    raw: dict = field(default_factory=dict)


@dataclass
class Fault:
    answer: object
    pattern: str
    times: int
    skip: int
    after_effect: bool


class FakeForge:
    kind = ""
    path = "acme/shop"

    def __init__(self):
        self.pulls, self.notes = {}, []
        self.permissions = {}  # Login to "write" or "read". Everybody else can write.
        self.may_look_up = True
        self.private = False
        self.former_path = None  # The project's old name, which redirects.
        self.largest_page = 100  # A larger one gives 502.
        self.statuses = {}  # By commit, then name: "success", "pending" or "failure".
        self.required_checks, self.required_approvals = (), 0
        self.allows_squash = True
        self.has_queue = False
        self.requests, self.bugs, self.bare = [], [], None
        self._faults, self._ids = [], count(1001)
        self._clock = datetime(2026, 1, 1, tzinfo=UTC)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.forge = self
        self.web = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()
        assert not self.bugs

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def url(self):
        return f"{self.web}/{self.path}"

    def attach(self, clone, monkeypatch):
        """Become the clone's origin, with a real bare repository behind the URL, and sign in."""
        self.bare = clone.root.with_name(f"{clone.root.name}-origin.git")
        clone.git("init", "-q", "--bare", self.bare)
        clone.git("remote", "add", "origin", f"{self.url}.git")
        clone.git("config", f"url.{self.bare.as_posix()}.insteadOf", f"{self.url}.git")
        clone.git("push", "-q", "-u", "origin", "main")
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        return self

    def git(self, *args):
        done = subprocess.run(["git", "-C", self.bare, *args], capture_output=True, encoding="utf-8")
        return None if done.returncode else done.stdout.strip()

    def tick(self, **step):
        self._clock += timedelta(**step or {"minutes": 1})
        return f"{self._clock:%Y-%m-%dT%H:%M:%SZ}"

    def add_pull(self, **fields):
        at = self.tick()
        pull = FakePull(max(self.pulls, default=0) + 1, at, at, **fields)
        self.pulls[pull.number] = pull
        return pull

    def say(self, pull, author, body, **fields):
        """Start a thread, inline if it has a `path`."""
        at = pull.updated_at = self.tick()
        inline = {"kind": "inline", "line": 1} if fields.get("path") else {}
        return self._keep(FakeNote(next(self._ids), pull, author, body, at, at, **inline | fields))

    def reply(self, note, author, body, **fields):
        return self.say(note.pull, author, body, root=note.id, path=note.path, line=note.line, **fields)

    def push(self, pull, files):
        """A fake's head moves, but its diff stays."""
        self.change(pull, head="d" * 40, pushed_at=self.tick())

    def grant(self, login, permission):
        self.permissions[login] = permission

    def set_status(self, pull, name, state):
        self.statuses.setdefault(self.head_of(pull), {})[name] = state

    def give_verdict(self, pull, author, approves):
        pull.verdicts.append((author, approves, self.head_of(pull), self.tick()))

    def protect(self, checks=(), approvals=0):
        """The token is an administrator's: a fake merges whatever the protection says."""
        self.required_checks, self.required_approvals = checks, approvals

    def forbid_squash(self):
        self.allows_squash = False

    def change(self, record, **fields):
        """Edit, resolve or merge. As on a real forge, only an edit moves a note's own time."""
        vars(record).update(fields)
        pull = getattr(record, "pull", record)
        pull.updated_at = self.tick()
        if "body" in fields:
            record.updated_at = pull.updated_at

    def load(self, folder, newest=None):
        """Serve a corpus of real review comments, or only its `newest`."""
        comments = sorted(_lines(folder / "comments.jsonl.gz"), key=lambda row: row["id"])[-(newest or 0) :]
        for row in _lines(folder / "pulls.jsonl.gz"):
            state, at = "merged" if row["merged_at"] else row["state"], row["closed_at"] or row["created_at"]
            author = (row["user"] or {}).get("login")
            self.pulls[row["number"]] = FakePull(row["number"], row["created_at"], at, author, state, raw=row)
        for row in comments:
            if pull := self.pulls.get(int(row["pull_request_url"].rpartition("/")[2])):
                pull.updated_at = max(pull.updated_at, row["updated_at"])
                said = ((row["user"] or {}).get("login"), row["body"], row["created_at"], row["updated_at"])
                where = (row.get("in_reply_to_id"), row["path"], row.get("original_line"))
                self._keep(FakeNote(row["id"], pull, *said, "inline", *where, raw=row))
        self.pulls = {
            number: pull for number, pull in self.pulls.items() if pull.updated_at >= comments[0]["created_at"]
        }
        self._clock = datetime.fromisoformat(max(pull.updated_at for pull in self.pulls.values()))

    def fail(self, answer, pattern="", *, times=1, skip=0, after_effect=False):
        """Answer requests that match `METHOD path` with a Reply or CUT, or with what a function returns."""
        self._faults.append(Fault(answer, pattern, times, skip, after_effect))

    def recover(self):
        self._faults.clear()

    def sent(self, pattern):
        return [request for request in self.requests if re.search(pattern, f"{request.method} {request.path}")]

    def head_of(self, pull):
        pushed = self.bare and pull.branch != "topic" and self.git("rev-parse", "--verify", f"refs/heads/{pull.branch}")
        return pushed or pull.head

    def files_of(self, pull):
        """Each changed file as (path, old path, status, patch)."""
        files = pull.files
        if files is None and self.head_of(pull) != pull.head:
            span = f"{pull.base}...{pull.branch}"
            names = self.git("diff", "--name-only", "--no-renames", "-z", span).strip("\0").split("\0")
            diffs = {name: self.git("diff", span, "--", name).partition("\n@@") for name in names}
            files = {name: "@@" + hunks if found else None for name, (_, found, hunks) in diffs.items()}
        return [
            (path, pull.renames.get(path, path), "renamed" if path in pull.renames else _status(patch or ""), patch)
            for path, patch in (files or {}).items()
        ]

    def shown_lines(self, pull, path):
        """The new-file lines that take a comment, each with its old number unless it was added."""
        patch = next((patch for name, *_, patch in self.files_of(pull) if name == path), None) or ""
        shown = {}
        for old, new, body in re.findall(r"(?ms)^@@ -(\d+)\S* \+(\d+).*?$(.*?)(?=^@@|\Z)", patch):
            olds, news = count(int(old)), count(int(new))
            for sign in re.findall(r"(?m)^[-+ ]", body):
                before = None if sign == "+" else next(olds)
                shown |= {} if sign == "-" else {next(news): before}
        return shown

    def open_pull_from(self, branch, fork):
        return any((pull.branch, pull.fork, pull.state) == (branch, fork, "open") for pull in self.pulls.values())

    def page(self, request, rows, render, default_size, most=100):
        size, number = min(int(request.query.get("per_page", default_size)), most), int(request.query.get("page", 1))
        if size > self.largest_page:
            return Reply(502, b"<html>Bad Gateway</html>")
        return Reply(
            200,
            list(map(render, rows[(number - 1) * size : number * size])),
            self.link(request, number * size < len(rows)),
        )

    def link(self, request, more=True):
        query = urlencode(request.query | {"page": int(request.query.get("page", 1)) + 1})
        return {"Link": f'<{self.web}{request.path}?{query}>; rel="next"'} if more else {}

    def route(self, request, path, routes):
        for pattern, handle in routes.items():
            if found := re.fullmatch(pattern, f"{request.method} {path}"):
                ids = {name: int(value) if value.isdecimal() else value for name, value in found.groupdict().items()}
                if "pull" in ids and not (pull := self.pulls.get(ids["pull"])):
                    break
                return handle(request, **ids | ({"pull": pull} if "pull" in ids else {}))
        return Reply(404, {"message": "Not Found"})

    def note(self, number):
        return next(note for note in self.notes if note.id == number)

    def serve(self, request):
        self.requests.append(request)
        for fault in self._faults:
            if fault.times and re.search(fault.pattern, f"{request.method} {request.path}"):
                if fault.skip:
                    fault.skip -= 1
                    continue
                fault.times -= 1
                if fault.after_effect:
                    self.answer(request)
                return fault.answer(request) if callable(fault.answer) else fault.answer
        return self.answer(request)

    def _keep(self, note):
        self.notes.append(note)
        note.pull.notes.append(note)
        return note


def threads_of(pull):
    threads = {}
    for note in pull.notes:
        threads.setdefault(note.root or note.id, []).append(note)
    return list(threads.values())


def _status(patch):
    return "added" if patch.startswith("@@ -0,0") else "removed" if " +0,0 @@" in patch else "modified"


def _lines(path):
    with gzip.open(path) as file:
        return [json.loads(line) for line in file]


class _Handler(BaseHTTPRequestHandler):
    def _respond(self):
        parts, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, parts.path, dict(parse_qsl(parts.query)), headers, sent and json.loads(sent))
        try:
            reply = self.server.forge.serve(request)
        except Exception as error:
            self.server.forge.bugs.append(error)
            raise
        if reply is CUT:
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in ({"Content-Length": len(body)} | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _respond

    def log_message(self, *_):
        pass
