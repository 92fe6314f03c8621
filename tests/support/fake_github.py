"""GitHub Enterprise Server's REST API on loopback, and the GraphQL that review-memory asks of it."""

import re
import time
from urllib.parse import unquote, urlencode

from tests.support.fake_forge import ACCOUNT, TOKEN, FakeForge, Reply, threads_of

_PULL = r"(?P<pull>\d+)"
_NOTE = r"(?P<note>\d+)"
_ASKED_PULL = re.compile(r"(\w+): pullRequest\(number: (\d+)\)(.*?)(?=\w+: pullRequest|$)")
_ASKED_CONNECTION = re.compile(r"(reviews|reviewThreads)\(first: (\d+)(?:, after: \$(\w+))?\)")


class FakeGitHub(FakeForge):
    kind = "github"
    token_variable = "GITHUB_TOKEN"
    has_graphql = True
    largest_query = 100  # Asking about more pull requests gives 502.
    answered_pulls = 100  # Those beyond so many in a query are null, with an error each, under status 200.
    broken_pulls = ()  # The numbers of those whose reviews are always null, with an error.
    app = None  # The login of the app that the token belongs to, if it is not a user's.

    has_async_merge = True  # Enterprise Server 3.19 has not.
    may_read_protection = True  # The classic kind, which takes an administrator.
    rules = ()  # Of rulesets, as GitHub lists them.
    check_runs = ()
    classic = None  # The branch's classic protection, as an administrator reads it.
    merge_fails = False

    @property
    def env(self):
        return {"GITHUB_API_URL": f"{self.web}/api/v3", "GITHUB_TOKEN": TOKEN}

    def pull_url(self, pull):
        return pull.raw.get("html_url") or f"{self.url}/pull/{pull.number}"

    def rate_limit(self, seconds):
        headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + seconds}
        return Reply(403, {"message": "API rate limit exceeded"}, headers)

    def answer(self, request):
        given = request.headers.get("authorization")
        if "user-agent" not in request.headers:
            return Reply(403, b"Please make sure your request has a User-Agent header")
        if given not in (None, f"Bearer {TOKEN}"):
            return Reply(401, {"message": "Bad credentials"})
        if not given and (request.method != "GET" or request.path.endswith(("/user", "/permission"))):
            return Reply(401, {"message": "Requires authentication"})
        if request.path == "/api/graphql" and self.has_graphql:
            return self._graphql(request.body["query"], request.body["variables"])
        if request.path == "/api/v3/user":
            return (
                Reply(403, {"message": "Resource not accessible by integration"})
                if self.app
                else Reply(200, _user(ACCOUNT))
            )
        if self.former_path and f"/repos/{self.former_path}/" in request.path:
            moved = f"{self.web}{request.path.replace(self.former_path, self.path)}?{urlencode(request.query)}"
            return Reply(301 if request.method == "GET" else 307, {}, {"Location": moved})
        if request.path == f"/api/v3/repos/{self.path}":
            methods = {"allow_merge_commit": True, "allow_squash_merge": self.allows_squash, "allow_rebase_merge": True}
            return Reply(200, {"default_branch": "main"} | methods)
        routes = {
            "GET pulls": self._list_pulls,
            "POST pulls": self._create,
            f"GET pulls/{_PULL}": lambda request, pull: Reply(200, self._pull(pull) | _mergeability(pull)),
            f"PATCH pulls/{_PULL}": self._update,
            f"GET pulls/{_PULL}/files": lambda request, pull: self.page(request, self.files_of(pull), _file, 30),
            f"GET pulls/{_PULL}/comments": lambda request, pull: self._list(request, pull.notes, "inline"),
            f"GET pulls/{_PULL}/reviews": self._reviews,
            f"GET issues/{_PULL}/comments": lambda request, pull: self._list(request, pull.notes, "conversation"),
            "GET pulls/comments": lambda request: self._list(request, self.notes, "inline"),
            "GET issues/comments": lambda request: self._list(request, self.notes, "conversation"),
            f"GET pulls/comments/{_NOTE}/reactions": self._reactions,
            f"POST pulls/{_PULL}/reviews": self._review,
            f"POST issues/{_PULL}/comments": self._comment,
            f"PATCH issues/comments/{_NOTE}": self._edit,
            "GET collaborators/(?P<login>[^/]+)/permission": self._permission,
            r"GET commits/(?P<sha>\w+)/status": self._statuses,
            r"GET commits/\w+/check-runs": lambda request: self._wrapped(request, "check_runs", list(self.check_runs)),
            "GET rules/branches/.+": lambda request: self.page(request, self._rules(), dict, 30),
            "GET branches/[^/]+": self._branch,
            "GET branches/[^/]+/protection": self._classic,
            f"PUT pulls/{_PULL}/merge": self._merge,
            f"PUT pulls/{_PULL}/merge-async": self._merge_async,
            f"GET pulls/{_PULL}/merge-async/.+": self._merge_outcome,
        }
        visible = given or not self.private
        return self.route(request, request.path.removeprefix(f"/api/v3/repos/{self.path}/"), routes if visible else {})

    def _list_pulls(self, request):
        state, head = request.query.get("state", "open"), request.query.get("head")
        pulls = [
            pull
            for pull in self.pulls.values()
            if state in ("all", "open" if pull.state == "open" else "closed")
            and head in (None, f"{(pull.fork or self.path).partition('/')[0]}:{pull.branch}")
        ]
        return self.page(
            request, _sorted(pulls, {"sort": "created", "direction": "desc"} | request.query), self._pull, 30
        )

    def _list(self, request, notes, kind):
        chosen = [note for note in notes if note.kind == kind and note.updated_at >= request.query.get("since", "")]
        return self.page(request, _sorted(chosen, request.query), self._note, 30)

    def _reviews(self, request, pull):
        rows = [self._note(note) for note in pull.notes if note.kind == "summary"]
        for number, (login, approves, head, _) in enumerate(pull.verdicts, 1):
            state = "APPROVED" if approves else "CHANGES_REQUESTED"
            rows.append({"id": number, "user": _user(login), "body": "", "state": state, "commit_id": head})
        return self.page(request, rows, dict, 30)

    def _wrapped(self, request, key, rows):
        return Reply(200, {"total_count": len(rows), key: self.page(request, rows, dict, 30).body})

    def _statuses(self, request, sha):
        rows = [{"context": name, "state": state} for name, state in self.statuses.get(sha, {}).items()]
        return self._wrapped(request, "statuses", rows)

    def _rules(self):
        rules = list(self.rules)
        if self.required_checks:
            checks = [{"context": name} for name in self.required_checks]
            settings = {"required_status_checks": checks, "strict_required_status_checks_policy": False}
            rules.append({"type": "required_status_checks", "parameters": settings})
        if self.required_approvals:
            settings = {"required_approving_review_count": self.required_approvals}
            rules.append(
                {"type": "pull_request", "parameters": settings | {"required_review_thread_resolution": False}}
            )
        return rules + [{"type": "merge_queue"}] * self.has_queue

    def _branch(self, request):
        checks = (self.classic or {}).get("required_status_checks", {"contexts": [], "checks": []})
        protection = {"enabled": self.classic is not None, "required_status_checks": checks}
        return Reply(200, {"protected": bool(self.classic is not None or self._rules()), "protection": protection})

    def _classic(self, request):
        if not self.may_read_protection:
            return Reply(403, {"message": "Resource not accessible by integration"})
        return Reply(404, {"message": "Branch not protected"}) if self.classic is None else Reply(200, self.classic)

    def _merge(self, request, pull):
        if request.body["sha"] != self.head_of(pull):
            return Reply(409, {"message": "Head branch was modified."})
        if pull.state != "open" or self.merge_fails or self.has_queue:
            return Reply(405, {"message": "Pull Request is not mergeable"})
        self.change(pull, state="merged")
        return Reply(200, {"merged": True, "sha": "e" * 40, "message": "Pull Request successfully merged"})

    def _merge_async(self, request, pull):
        """It is accepted whatever will come of it."""
        if not self.has_async_merge:
            return Reply(404, {"message": "Not Found"})
        if not self.has_queue:
            self._merge(request, pull)
        return Reply(202, {"status": "pending", "details": {"message": "Accepted", "uuid": "u-1"}})

    def _merge_outcome(self, request, pull):
        unmerged = "enqueued" if self.has_queue else "failed"
        return Reply(200, {"status": "merged" if pull.state == "merged" else unmerged, "details": {"message": "Ended"}})

    def _create(self, request):
        owner, _, branch = request.body["head"].rpartition(":")
        fork = f"{owner}/{self.path.partition('/')[2]}" if owner and not self.path.startswith(f"{owner}/") else None
        if len(request.body["body"]) > 65_536 or len(request.body["title"]) > 256:
            return _invalid("body or title is too long")
        if self.open_pull_from(branch, fork):
            return _invalid(f"A pull request already exists for {request.body['head']}.")
        if not fork and not self.git("rev-parse", "--verify", f"refs/heads/{branch}"):
            return _invalid("head is invalid")
        fields = {name: request.body[name] for name in ("title", "body", "base")}
        return Reply(201, self._pull(self.add_pull(author=self.app or ACCOUNT, branch=branch, fork=fork, **fields)))

    def _update(self, request, pull):
        if len(request.body.get("body", "")) > 65_536:
            return _invalid("body is too long")
        self.change(pull, **request.body)
        return Reply(200, self._pull(pull))

    def _review(self, request, pull):
        comments = request.body["comments"]
        if any(each["line"] not in self.shown_lines(pull, each["path"]) for each in comments):
            return Reply(422, {"message": "Unprocessable Entity", "errors": ["Line could not be resolved"]})
        review = self.say(pull, self.app or ACCOUNT, request.body["body"], kind="summary")
        for each in comments:
            commit = {"commit_id": request.body["commit_id"]}
            self.say(pull, review.author, each["body"], path=each["path"], line=each["line"], raw=commit)
        return Reply(200, self._note(review))

    def _comment(self, request, pull):
        if len(request.body["body"]) > 65_536:
            return _invalid("body is too long")
        return Reply(201, self._note(self.say(pull, self.app or ACCOUNT, request.body["body"])))

    def _edit(self, request, note):
        self.change(self.note(note), body=request.body["body"])
        return Reply(200, self._note(self.note(note)))

    def _reactions(self, request, note):
        return self.page(
            request, self.note(note).reactions, lambda each: {"user": _user(each[0]), "content": each[1]}, 30
        )

    def _permission(self, request, login):
        if not self.may_look_up:
            return Reply(403, {"message": "Must have push access to view collaborator permission."})
        return Reply(200, {"permission": self.permissions.get(unquote(login), "write")})

    def _graphql(self, query, variables):
        if "viewer" in query:
            return Reply(200, {"data": {"viewer": {"login": self.app or ACCOUNT}}})
        if "refUpdateRule" in query:  # Null, as for a viewer on whom nothing is enforced.
            return Reply(200, {"data": {"repository": {"ref": {"refUpdateRule": None}}}})
        if "reviewDecision" in query:
            return Reply(200, {"data": {"repository": {"pullRequest": {"reviewDecision": "REVIEW_REQUIRED"}}}})
        asked = _ASKED_PULL.findall(query)
        if len(asked) > self.largest_query:
            return Reply(502, {"data": None, "errors": [{"message": "This may be the result of a timeout"}]})
        if f"{variables['owner']}/{variables['name']}" not in (self.path, self.former_path):
            return Reply(200, {"data": {"repository": None}, "errors": [_error("NOT_FOUND")]})
        nodes, errors = {}, []
        for place, (alias, number, fields) in enumerate(asked):
            pull, nodes[alias] = self.pulls.get(int(number)), None
            if not pull or place >= self.answered_pulls:
                errors.append(_error("RESOURCE_LIMITS_EXCEEDED" if pull else "NOT_FOUND", alias))
                continue
            nodes[alias] = self._node(pull, fields, variables)
            if pull.number in self.broken_pulls and "reviews" in nodes[alias]:
                nodes[alias]["reviews"] = None
                errors.append(_error("SERVICE_UNAVAILABLE", alias, "reviews"))
        return Reply(200, {"data": {"repository": nodes}} | ({"errors": errors} if errors else {}))

    def _node(self, pull, fields, variables):
        firsts = [notes[0] for notes in threads_of(pull)]
        members = {
            "reviews": [self._review_node(note) for note in firsts if note.kind == "summary"],
            "reviewThreads": [
                {"isResolved": note.resolved, "comments": {"nodes": [{"fullDatabaseId": str(note.id)}]}}
                for note in firsts
                if note.kind == "inline"
            ],
        }
        node = {"url": self.pull_url(pull)}
        for name, size, after in _ASKED_CONNECTION.findall(fields):
            start = int(variables[after]) if after else 0
            end = start + int(size)
            more = {"hasNextPage": end < len(members[name]), "endCursor": str(end)}
            node[name] = {"nodes": members[name][start:end], "pageInfo": more}
        return node

    def _review_node(self, note):
        user = _user(note.author)
        return {
            "fullDatabaseId": str(note.id),
            "url": self._note(note)["html_url"],
            "state": note.raw.get("state", "COMMENTED"),
            "body": note.body,
            "submittedAt": note.created_at,
            "updatedAt": note.updated_at,
            "authorAssociation": "NONE",
            "author": user and {"__typename": user["type"], "login": note.author.removesuffix("[bot]")},
        }

    def _pull(self, pull):
        return {
            "id": 9000 + pull.number,
            "number": pull.number,
            "html_url": self.pull_url(pull),
            "title": pull.title,
            "body": pull.body or None,
            "state": "open" if pull.state == "open" else "closed",
            "draft": pull.draft,
            "user": _user(pull.author),
            "created_at": pull.created_at,
            "updated_at": pull.updated_at,
            "merged_at": pull.updated_at if pull.state == "merged" else None,
            "head": {"ref": pull.branch, "sha": self.head_of(pull), "repo": {"full_name": pull.fork or self.path}},
            "base": {"ref": pull.base, "sha": "b" * 40, "repo": {"full_name": self.path}},
        } | pull.raw

    def _note(self, note):
        anchor = {"inline": "discussion_r", "summary": "pullrequestreview-", "conversation": "issuecomment-"}[note.kind]
        row = {"id": note.id, "user": _user(note.author), "body": note.body, "author_association": "NONE"}
        row["html_url"] = f"{self.pull_url(note.pull)}#{anchor}{note.id}"
        if note.kind == "summary":
            return row | {"state": "COMMENTED", "submitted_at": note.created_at} | note.raw
        row |= {"created_at": note.created_at, "updated_at": note.updated_at}
        if note.kind == "inline":
            row |= {"path": note.path, "diff_hunk": "@@ -0,0 +1 @@\n+import os", "original_line": note.line}
            row |= {"line": None if note.outdated else note.line, "reactions": {"total_count": len(note.reactions)}}
            row |= {"in_reply_to_id": note.root} if note.root else {}
        return row | note.raw


def _sorted(records, query):
    if "sort" not in query:
        return records
    ascending = sorted(records, key=lambda record: getattr(record, f"{query['sort']}_at"))
    return ascending[::-1] if query.get("direction") == "desc" else ascending


def _mergeability(pull):
    """Only a single pull request has it."""
    state = {True: "clean", False: "dirty", None: "unknown"}[pull.mergeable]
    return {"mergeable": pull.mergeable, "mergeable_state": state}


def _user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def _file(change):
    path, old_path, status, patch = change
    row = {"filename": path, "status": status, "changes": len(re.findall(r"(?m)^[-+]", patch or ""))}
    return row | ({"patch": patch} if patch else {}) | ({"previous_filename": old_path} if old_path != path else {})


def _error(kind, *path):
    return {"type": kind, "path": ["repository", *path], "message": kind.replace("_", " ").capitalize()}


def _invalid(reason):
    return Reply(422, {"message": "Validation Failed", "errors": [{"code": "custom", "message": reason}]})
