"""Real Gitea on loopback, driven like the fakes. It sits behind their front, which logs requests and injects faults.

One server lasts the session, and each test gets a repository of its own. REVIEW_MEMORY_GITEA names the program.
"""

import atexit
import base64
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import httpx2

from tests.support.fake_forge import ACCOUNT, FakeForge, Reply

PROGRAM = os.environ.get("REVIEW_MEMORY_GITEA")
ADMIN = "owner"
WRITERS = (ACCOUNT, "alice", "bob", "dev")
_PASSWORD = "only-on-loopback"
_HUNK = re.compile(r"@@ -(\d+)")
# Everything that could reach another machine is off.
_SETTINGS = """
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
PUBLIC_URL_DETECTION = auto
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
DISABLE_WEBHOOKS = true
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[repository]
DISABLE_MIGRATIONS = true
[mirror]
ENABLED = false
[mailer]
ENABLED = false
[openid]
ENABLE_OPENID_SIGNIN = false
[oauth2]
ENABLED = false
[federation]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Error
"""


def eventually(read, seconds=60):
    """Gitea does much of its work after it has answered."""
    deadline = time.monotonic() + seconds
    while not (found := read()):
        assert time.monotonic() < deadline, "Gitea took too long"
        time.sleep(0.1)
    return found


class Server:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="gitea-"))
        atexit.register(shutil.rmtree, self.folder, ignore_errors=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.web = f"http://127.0.0.1:{port}"
        self.http = httpx2.Client(base_url=self.web, trust_env=False, timeout=120)
        self.names = count(1)
        (self.folder / "app.ini").write_text(_SETTINGS.format(folder=self.folder, port=port), encoding="utf-8")
        command = [PROGRAM, "--config", self.folder / "app.ini"]
        options = {"cwd": self.folder, "env": {"PATH": os.environ["PATH"], "HOME": str(self.folder)}}
        account = [f"--username={ADMIN}", f"--password={_PASSWORD}", f"--email={ADMIN}@example.com", "--admin"]
        for step in (["migrate"], ["admin", "user", "create", *account, "--must-change-password=false"]):
            subprocess.run([*command, *step], check=True, capture_output=True, **options)
        with (self.folder / "log").open("wb") as log:
            self._process = subprocess.Popen([*command, "web"], stdout=log, stderr=log, **options)
        atexit.register(self._stop)
        eventually(self._is_up)
        self._tokens = {}
        self.call(ADMIN, "POST", "/orgs", username="acme")

    def token(self, login):
        """An account is made when it is first needed."""
        if login not in self._tokens:
            if login != ADMIN:
                account = {"username": login, "email": f"{login}@example.com", "password": _PASSWORD}
                self.call(ADMIN, "POST", "/admin/users", **account, must_change_password=False)
            wanted = {"name": "tests", "scopes": ["all"]}
            made = self.http.post(f"/api/v1/users/{login}/tokens", json=wanted, auth=(login, _PASSWORD))
            self._tokens[login] = made.json()["sha1"]
        return self._tokens[login]

    def send(self, login, method, path, /, **body):
        headers = {"Authorization": f"token {self.token(login)}"}
        return self.http.request(method, f"/api/v1{path}", json=body or None, headers=headers)

    def call(self, login, method, path, /, **body):
        response = self.send(login, method, path, **body)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def _is_up(self):
        assert self._process.poll() is None, (self.folder / "log").read_text(encoding="utf-8")
        try:
            return self.http.get("/api/v1/version").is_success
        except httpx2.TransportError:
            return False

    def _stop(self):
        self._process.kill()
        self._process.wait()


server = cache(Server)


class GiteaPull:
    def __init__(self, forge, row):
        self._forge, self.number, self.branch = forge, row["number"], row["head"]["ref"]
        self.head = row["head"]["sha"]

    @property
    def row(self):
        return self._forge.call(ADMIN, "GET", f"pulls/{self.number}")

    @property
    def state(self):
        row = self.row
        return "merged" if row["merged"] else row["state"]

    @property
    def notes(self):
        """What is published on it, oldest first within each kind."""
        call, path = self._forge.call, f"pulls/{self.number}/reviews"
        rows = [(row, "conversation") for row in call(ADMIN, "GET", f"issues/{self.number}/comments")]
        for review in call(ADMIN, "GET", path):
            if review["state"] != "PENDING":
                rows += [(review, "summary")] if review["body"] else []
                inline = call(ADMIN, "GET", f"{path}/{review['id']}/comments")
                rows += [(row, "inline") for row in sorted(inline, key=lambda row: row["id"])]
        return [self._note(row, kind) for row, kind in rows]

    def _note(self, row, kind):
        place = {"path": row.get("path"), "line": row.get("position"), "root": None, "pull": self}
        return SimpleNamespace(id=row["id"], author=row["user"]["login"], body=row["body"], kind=kind, **place)


class Gitea(FakeForge):
    kind = "gitea"
    token_variable = "GITEA_TOKEN"

    def __init__(self):
        super().__init__()
        self.server = server()
        self.path = f"acme/shop-{next(self.server.names)}"
        self.server.call(ADMIN, "POST", "/orgs/acme/repos", name=self.path.partition("/")[2], default_branch="main")
        for login in WRITERS:
            self.grant(login, "write")

    @property
    def env(self):
        return {"GITEA_HOST": self.web, "GITEA_TOKEN": self.server.token(ACCOUNT)}

    def attach(self, clone, monkeypatch):
        """Git goes straight to the server, over HTTP."""
        self.clone = clone
        for name, value in (self.env | {"GIT_ALLOW_PROTOCOL": "file:http"}).items():
            monkeypatch.setenv(name, value)
        clone.git("remote", "add", "origin", f"{self.url}.git")
        clone.git("config", f"url.{self.server.web}/.insteadOf", f"{self.web}/")
        clone.git("config", "http.proxy", "")
        clone.git("config", "http.extraHeader", f"Authorization: token {self.server.token('dev')}")
        clone.git("push", "-q", "-u", "origin", "main")
        eventually(lambda: self.server.send(ADMIN, "GET", f"/repos/{self.path}/branches/main").is_success)
        return self

    def answer(self, request):
        headers = {name: request.headers[name] for name in ("authorization", "host") if name in request.headers}
        body = request.body or None
        got = self.server.http.request(request.method, request.path, params=request.query, json=body, headers=headers)
        passed = {name: value for name, value in got.headers.items() if name in ("link", "location", "x-total-count")}
        return Reply(got.status_code, got.content, passed)

    def call(self, login, method, path, /, **body):
        return self.server.call(login, method, f"/repos/{self.path}/{path}".rstrip("/"), **body)

    def grant(self, login, permission):
        self.server.token(login)
        self.call(ADMIN, "PUT", f"collaborators/{login}", permission=permission)

    def pull_url(self, pull):
        return f"{self.url}/pulls/{pull.number}"

    def commit(self, branch, files, start=None, renames=None):
        """`files` maps a path to its text, or to None to delete it. `start` is where a new branch begins."""
        tree = self.call(ADMIN, "GET", f"git/trees/{start or branch}?recursive=true")["tree"]
        blobs = {entry["path"]: entry["sha"] for entry in tree}
        changes = []
        for path, text in files.items():
            old = (renames or {}).get(path, path)
            change = {"path": path, "operation": "create", "content": base64.b64encode((text or "").encode()).decode()}
            if old in blobs:
                change |= {"operation": "delete" if text is None else "update", "sha": blobs[old], "from_path": old}
            changes.append(change)
        branches = {"branch": start, "new_branch": branch} if start else {"branch": branch}
        return self.call("dev", "POST", "contents", files=changes, **branches)["commit"]["sha"]

    def add_pull(self, files=None, renames=None, author="dev", base="main", title="A change", draft=False):
        """`files` maps a path to its patch, or to None for a binary. What a patch changes is first put in the base."""
        branch, renames = f"topic-{len(self.pulls) + 1}", renames or {}
        sides = {path: _sides(patch) for path, patch in (files or {"cart.py": "@@ -0,0 +1 @@\n+x"}).items()}
        before = {renames.get(path, path): old for path, (old, _) in sides.items() if old is not None}
        if before:
            self.commit(base, before)
        self.commit(branch, {path: new for path, (_, new) in sides.items()}, base, renames)
        row = self.call(author, "POST", "pulls", head=branch, base=base, title=f"WIP: {title}" if draft else title)
        self.pulls[row["number"]] = GiteaPull(self, row)
        return self.pulls[row["number"]]

    def push(self, pull, files):
        pull.head = self.commit(pull.branch, files)

    def say(self, pull, author, body, path=None, line=1, kind="conversation", event="COMMENT"):
        self.server.token(author)
        if path:
            inline = [{"path": path, "new_position": line, "body": body}]
            summary = body if event == "PENDING" else ""  # Gitea takes no draft without one.
            self.call(author, "POST", f"pulls/{pull.number}/reviews", event=event, body=summary, comments=inline)
        elif kind == "summary":
            self.call(author, "POST", f"pulls/{pull.number}/reviews", event=event, body=body)
        else:
            self.call(author, "POST", f"issues/{pull.number}/comments", body=body)
        return SimpleNamespace(pull=pull, body=body, path=path, line=line)

    def reply(self, note, author, body):
        return self.say(note.pull, author, body, path=note.path, line=note.line)

    def react(self, note, login, name):
        self.call(login, "POST", f"issues/comments/{note.id}/reactions", content=name)

    def set_status(self, pull, name, state):
        self.call("dev", "POST", f"statuses/{pull.head}", context=name, state=state)

    def give_verdict(self, pull, author, approves):
        self.say(pull, author, "Reviewed.", kind="summary", event="APPROVED" if approves else "REQUEST_CHANGES")

    def protect(self, checks=(), approvals=0, **more):
        wanted = {"enable_status_check": bool(checks), "status_check_contexts": list(checks)}
        self.call(ADMIN, "POST", "branch_protections", rule_name="main", required_approvals=approvals, **wanted, **more)

    def forbid_squash(self):
        self.call(ADMIN, "PATCH", "", has_pull_requests=True, allow_squash_merge=False, default_merge_style="merge")

    def merge_as(self, login, number):
        """Gitea says to try again later while it looks for conflicts."""
        path = f"/repos/{self.path}/pulls/{number}/merge"
        eventually(lambda: self.server.send(login, "POST", path, Do="squash").is_success)


def _sides(patch):
    """The texts before and after, of which `patch` is the one hunk. None is no file."""
    if patch is None:
        return "\0old", "\0new"
    if not patch:
        return "moved\n", "moved\n"
    header, *rows = patch.split("\n")
    start = int(_HUNK.match(header)[1])
    above = [f"line {number}" for number in range(1, start)]
    old = "".join(f"{line}\n" for line in above + [row[1:] for row in rows if row[0] in " -"])
    new = "".join(f"{line}\n" for line in above + [row[1:] for row in rows if row[0] in " +"])
    return old or None, new or None
