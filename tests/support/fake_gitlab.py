"""GitLab's REST API on loopback, for a project in a subgroup."""

import re
import zlib
from urllib.parse import quote, unquote, urlencode

from tests.support.fake_forge import ACCOUNT, TOKEN, FakeForge, Reply, threads_of

_PULL = r"merge_requests/(?P<pull>\d+)"
_NOTE = r"notes/(?P<note>\d+)"
_STATES = {"open": "opened", "merged": "merged", "closed": "closed"}
_MERGE_STATUS = {True: "mergeable", False: "conflict", None: "checking"}
_EMOJI = {"+1": "thumbsup", "-1": "thumbsdown"}


class FakeGitLab(FakeForge):
    kind = "gitlab"
    path = "acme/web/shop"
    token_variable = "GITLAB_TOKEN"

    def __init__(self):
        super().__init__()
        self.bots = set()  # Logins. Only /users/:id tells: an author has no `bot` field.
        self.refuses_long_diff_pages = False  # Some versions answer 500 when asked for more than 30 files.
        self.most_files = 1000  # The rest of a diff is dropped.
        self.may_merge = True
        self.quick_actions = []  # The lines that GitLab would have run as commands.

    @property
    def env(self):
        return {"GITLAB_HOST": self.web, "GITLAB_TOKEN": TOKEN}

    def pull_url(self, pull):
        return f"{self.url}/-/merge_requests/{pull.number}"

    def rate_limit(self, seconds):
        return Reply(429, b"Retry later\n", {"Retry-After": seconds, "Content-Type": "text/plain"})

    def answer(self, request):
        given = request.headers.get("private-token") or request.headers.get("authorization", "").removeprefix("Bearer ")
        open_to_all = request.method == "GET" and not re.search("discussions|members|user$|users/", request.path)
        if given != TOKEN and (given or not open_to_all):
            return Reply(401, {"message": "401 Unauthorized"})
        if request.path == "/api/v4/user":
            return Reply(200, _user(ACCOUNT))
        if request.path == "/api/v4/users":
            return Reply(200, [_user(request.query["username"])])
        if found := re.fullmatch(r"/api/v4/users/(\d+)", request.path):
            return Reply(200, {"id": int(found[1]), "bot": int(found[1]) in map(_id, self.bots)})
        encoded, _, rest = request.path.removeprefix("/api/v4/projects/").partition("/")
        project = unquote(encoded)
        if project == self.former_path:
            moved = request.path.replace(encoded, quote(self.path, safe=""))
            return Reply(301, {}, {"Location": f"{self.web}{moved}?{urlencode(request.query)}"})
        if request.body:
            self.quick_actions += re.findall(
                r"(?m)^/\w+", request.body.get("description") or request.body.get("body", "")
            )
        anywhere = {
            "GET ": lambda request: Reply(200, {"id": _id(project)} | self._settings()),
            "POST merge_requests": lambda request: self._create(request, project),
        }
        routes = {
            "GET merge_requests": self._list,
            f"GET {_PULL}": lambda request, pull: Reply(200, self._one_pull(pull)),
            f"PUT {_PULL}": self._update,
            f"GET {_PULL}/diffs": self._diffs,
            f"GET {_PULL}/changes": self._changes,
            f"GET {_PULL}/discussions": lambda request, pull: self.page(request, threads_of(pull), self._thread, 20),
            f"POST {_PULL}/discussions": self._discuss,
            f"POST {_PULL}/notes": lambda request, pull: Reply(
                201, self._note(self.say(pull, ACCOUNT, request.body["body"]))
            ),
            f"PUT {_PULL}/{_NOTE}": self._edit,
            f"GET {_PULL}/{_NOTE}/award_emoji": lambda request, pull, note: self.page(
                request, self.note(note).reactions, _award, 20
            ),
            r"GET members/all/(?P<user>\d+)": self._member,
            r"GET repository/commits/(?P<sha>\w+)/statuses": lambda request, sha: self.page(
                request, self._jobs(sha), dict, 20
            ),
            f"GET {_PULL}/approvals": self._approvals,
            f"GET {_PULL}/reviewers": self._reviewers,
            f"GET {_PULL}/versions": self._versions,
            f"GET {_PULL}/notes": self._approval_notes,
            f"PUT {_PULL}/merge": self._merge,
            f"POST merge_trains/{_PULL}": lambda request, pull: Reply(201, [{"status": "idle"}]),
        }
        if self.private and not given:
            return self.route(request, rest, {})
        return self.route(request, rest, anywhere | (routes if project == self.path else {}))

    def _list(self, request):
        query = request.query
        pulls = [
            pull
            for pull in self.pulls.values()
            if query.get("state", "all") in ("all", _STATES[pull.state])
            and query.get("source_branch") in (None, pull.branch)
            and pull.updated_at >= query.get("updated_after", "")
        ]
        pulls.sort(key=lambda pull: getattr(pull, query.get("order_by", "created_at")))
        return self.page(request, pulls if query.get("sort") == "asc" else pulls[::-1], self._pull, 20)

    def _one_pull(self, pull):
        files = len(self.files_of(pull))
        count = f"{self.most_files}+" if files > self.most_files else str(files)
        merging = {"detailed_merge_status": _MERGE_STATUS[pull.mergeable], "head_pipeline": self._pipeline(pull)}
        return self._pull(pull) | {"diff_refs": self._commits(pull), "changes_count": count} | merging | pull.raw

    def _settings(self):
        return {
            "default_branch": "main",
            "merge_method": "merge",
            "squash_option": "default_off" if self.allows_squash else "never",
            "only_allow_merge_if_pipeline_succeeds": bool(self.required_checks),
            "merge_trains_enabled": self.has_queue,
        }

    def _jobs(self, sha):
        jobs = enumerate(self.statuses.get(sha, {}).items())
        return [
            {"id": place, "name": name, "status": state.replace("failure", "failed")} for place, (name, state) in jobs
        ]

    def _pipeline(self, pull):
        head = self.head_of(pull)
        states = {job["status"] for job in self._jobs(head)}
        worst = next((state for state in ("failed", "pending", "success") if state in states), None)
        return worst and {"sha": head, "ref": pull.branch, "status": worst}

    def _approvals(self, request, pull):
        """An approval outlives a push, and names no commit."""
        approved_by = [{"user": _user(login)} for login, approves in _standing(pull).items() if approves]
        left = max(self.required_approvals - len(approved_by), 0)
        return Reply(200, {"approved_by": approved_by, "approvals_left": left})

    def _reviewers(self, request, pull):
        states = {True: "approved", False: "requested_changes"}
        rows = [{"user": _user(login), "state": states[approves]} for login, approves in _standing(pull).items()]
        return Reply(200, rows)

    def _versions(self, request, pull):
        newest = {"id": 1, "head_commit_sha": self.head_of(pull), "created_at": pull.pushed_at or pull.created_at}
        return Reply(200, [newest])

    def _approval_notes(self, request, pull):
        note = {"system": True, "body": "approved this merge request"}
        given = [(login, at) for login, approves, _, at in pull.verdicts if approves]
        return Reply(200, [note | {"author": _user(login), "created_at": at} for login, at in given])

    def _merge(self, request, pull):
        if not self.may_merge:
            return Reply(401, {"message": "401 Unauthorized"})
        if pull.state != "open" or not pull.mergeable:
            return Reply(405, {"message": "405 Method Not Allowed"})
        if request.body["sha"] != self.head_of(pull):
            return Reply(409, {"message": "SHA does not match HEAD of source branch"})
        self.change(pull, state="merged")
        return Reply(200, self._pull(pull))

    def _diffs(self, request, pull):
        if self.refuses_long_diff_pages and int(request.query.get("per_page", 20)) > 30:
            return Reply(500, {"message": "500 Internal Server Error"})
        return self.page(request, self.files_of(pull)[: self.most_files], _diff, 20, most=30)

    def _changes(self, request, pull):
        files = self.files_of(pull)
        changes = {"changes": list(map(_diff, files[: self.most_files])), "overflow": len(files) > self.most_files}
        return Reply(200, self._one_pull(pull) | changes)

    def _create(self, request, project):
        body, fork = request.body, None if project == self.path else project
        if body.get("target_project_id", _id(project)) != _id(self.path) or len(body["title"]) > 255:
            return Reply(422, {"message": ["Invalid project or title"]})
        if self.open_pull_from(body["source_branch"], fork):
            return Reply(409, {"message": ["Une autre demande de fusion existe déjà"]})
        if not fork and not self.git("rev-parse", "--verify", f"refs/heads/{body['source_branch']}"):
            return Reply(400, {"message": {"source_branch": ["does not exist"]}})
        text = {"title": body["title"], "body": body["description"]}
        pull = self.add_pull(
            author=ACCOUNT, branch=body["source_branch"], base=body["target_branch"], fork=fork, **text
        )
        return Reply(201, self._pull(pull))

    def _update(self, request, pull):
        state = "closed" if request.body.get("state_event") == "close" else pull.state
        title, body = request.body.get("title", pull.title), request.body.get("description", pull.body)
        self.change(pull, state=state, title=title, body=body)
        return Reply(200, self._pull(pull))

    def _discuss(self, request, pull):
        at = request.body["position"]
        shown = self.shown_lines(pull, at["new_path"])
        on_diff = at["new_line"] in shown and shown[at["new_line"]] == at.get("old_line")
        same_file = at["old_path"] == pull.renames.get(at["new_path"], at["new_path"])
        if not (on_diff and same_file and self._commits(pull).items() <= at.items()):
            return Reply(400, {"message": '400 Bad request - Note {:line_code=>["must be a valid line code"]}'})
        note = self.say(pull, ACCOUNT, request.body["body"], path=at["new_path"], line=at["new_line"])
        return Reply(201, self._thread([note]))

    def _edit(self, request, pull, note):
        if self.note(note).author != ACCOUNT:
            return Reply(403, {"message": "403 Forbidden"})
        self.change(self.note(note), body=request.body["body"])
        return Reply(200, self._note(self.note(note)))

    def _member(self, request, user):
        if not self.may_look_up:
            return Reply(403, {"message": "403 Forbidden"})
        granted = next((granted for login, granted in self.permissions.items() if _id(login) == user), "write")
        level = {"write": 30, "read": 20}.get(granted)
        return Reply(200, {"access_level": level}) if level else Reply(404, {"message": "404 Not found"})

    def _commits(self, pull):
        return {"base_sha": "c" * 40, "start_sha": "b" * 40, "head_sha": self.head_of(pull)}

    def _pull(self, pull):
        return {
            "id": 9000 + pull.number,
            "iid": pull.number,
            "web_url": self.pull_url(pull),
            "title": pull.title,
            "description": pull.body or None,
            "state": _STATES[pull.state],
            "draft": pull.draft,
            "author": _user(pull.author),
            "created_at": pull.created_at,
            "updated_at": pull.updated_at,
            "sha": self.head_of(pull),
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "source_project_id": _id(pull.fork or self.path),
            "target_project_id": _id(self.path),
            "user_notes_count": len(pull.notes),
        }

    def _thread(self, notes):
        rows = [self._note(note) | {"resolved": notes[0].resolved} for note in notes]
        if notes[0].outdated:
            rows.append(rows[0] | {"id": 1, "system": True, "body": "changed this line in version 2 of the diff"})
        return {"id": f"{notes[0].id:040x}", "individual_note": not notes[0].path, "notes": rows}

    def _note(self, note):
        row = {
            "id": note.id,
            "type": "DiffNote" if note.path else None,
            "body": note.body,
            "author": _user(note.author),
            "created_at": note.created_at,
            "updated_at": note.updated_at,
            "noteable_type": "MergeRequest",
            "noteable_iid": note.pull.number,
            "resolvable": bool(note.path),
        }
        position = {"position": {"new_path": note.path, "old_path": note.path, "new_line": note.line}}
        return (
            row | (position if note.path else {}) | {flag: note.raw.get(flag, False) for flag in ("system", "internal")}
        )


def _standing(pull):
    return {login: approves for login, approves, *_ in pull.verdicts}


def _id(name):
    return zlib.crc32(name.encode())


def _user(login):
    return {"id": _id(login or "ghost"), "username": login or "ghost"}


def _award(reaction):
    return {"user": _user(reaction[0]), "name": _EMOJI.get(reaction[1], reaction[1])}


def _diff(change):
    path, old_path, status, patch = change
    flags = {"new_file": status == "added", "deleted_file": status == "removed", "renamed_file": status == "renamed"}
    diff = f"Binary files a/{path} and b/{path} differ\n" if patch is None else patch and f"{patch}\n"
    return {"new_path": path, "old_path": old_path, "diff": diff} | flags
