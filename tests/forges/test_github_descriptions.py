"""Our requests and the fake's replies, held against the descriptions that GitHub publishes on npm.

The fake leaves out fields that nothing reads, so a reply need not be complete. It may invent nothing.
"""

import json
import re
from contextlib import closing
from pathlib import Path

import graphql
import pytest
from jsonschema import Draft4Validator, validators

from review_memory.collect.forge import collect_forge
from review_memory.forges.connect import connect
from review_memory.forges.forge import InlineComment
from review_memory.forges.merging import merge, merge_state

OCTOKIT = Path(__file__).parents[2] / "node_modules" / "@octokit"
OPENAPI = OCTOKIT / "openapi" / "generated" / "api.github.com.json"
GRAPHQL = OCTOKIT / "graphql-schema" / "schema.json"

pytestmark = pytest.mark.skipif(not (OPENAPI.exists() and GRAPHQL.exists()), reason="run `npm install`")


@pytest.fixture
def exchanges(github):
    """Each request with its reply."""
    seen = []

    def recorded(request):
        seen.append((request, github.answer(request)))
        return seen[-1][1]

    github.fail(recorded, times=10_000)
    return seen


def or_null(check):
    def checked(validator, value, instance, schema):
        return () if instance is None and schema.get("nullable") else check(validator, value, instance, schema)

    return checked


def only_described(validator, properties, instance, schema):
    yield from Draft4Validator.VALIDATORS["properties"](validator, properties, instance, schema)
    yield from Draft4Validator.VALIDATORS["additionalProperties"](validator, False, instance, schema)


NULLABLE = {name: or_null(Draft4Validator.VALIDATORS[name]) for name in ("type", "enum")}
Whole = validators.extend(Draft4Validator, NULLABLE | {"properties": only_described})
Partial = validators.extend(Whole, {"required": lambda *_: (), "oneOf": Draft4Validator.VALIDATORS["anyOf"]})


class OpenApi:
    def __init__(self):
        self.document = json.loads(OPENAPI.read_bytes())
        # The description omits that an outdated comment's `line` is null, which is widely reported.
        for name in ("pull-request-review-comment", "review-comment"):
            self.document["components"]["schemas"][name]["properties"]["line"]["nullable"] = True
        # A rule is described in two halves, each of which would call the other's fields invented.
        for rule in self.document["components"]["schemas"]["repository-rule-detailed"]["oneOf"]:
            del rule["allOf"][1:]

    def faults(self, request, reply):
        operation = self.operation(request)
        parameters = {each["name"]: each for each in map(self.resolved, operation.get("parameters", []))}
        for name, value in request.query.items():
            yield from self.check(Whole, parameters[name], int(value) if value.isdecimal() else value)
        if request.body:
            yield from self.check(Whole, operation["requestBody"]["content"]["application/json"], request.body)
        response = self.resolved(operation["responses"][str(reply.status)])
        yield from self.check(Partial, response["content"]["application/json"], reply.body)

    def operation(self, request):
        paths, asked = self.document["paths"], request.path.removeprefix("/api/v3")
        fitting = [path for path in paths if re.fullmatch(re.sub(r"\{.*?\}", "[^/]+", path), asked)]
        return paths[min(fitting, key=lambda path: path.count("{"))][request.method.lower()]

    def resolved(self, part):
        if "$ref" not in part:
            return part
        section, name = part["$ref"].split("/")[2:]
        return self.document["components"][section][name]

    def check(self, kind, described, value):
        validator = kind({"allOf": [described["schema"]], "components": self.document["components"]})
        return [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value)]


@pytest.mark.slow
def test_rest_requests_and_replies_are_as_described(github, store, clone, exchanges):
    files = {"cart.py": "@@ -0,0 +1 @@\n+import os", "logo.png": None, "new.py": ""}
    pull = github.add_pull(files=files, renames={"new.py": "old.py"})
    github.add_pull(state="merged", author=None, fork="other/shop")
    root = github.say(pull, "alice", "Use pathlib.", path="cart.py", reactions=[("bob", "+1")])
    github.reply(root, "lint[bot]", "Agreed.", outdated=True)
    github.say(pull, "bob", "Needs a test.", kind="summary")
    github.say(pull, None, "Squash first.")
    clone.git("push", "-q", "origin", "main:rule")
    github.has_graphql = False

    collect_forge(store, "github")
    with closing(connect(store.repo)) as client:
        pulls, reviews = client.pulls, client.reviews
        made = pulls.create("rule", "main", "A rule", "Its evidence")
        pulls.update(made.number, "A better rule", "More evidence")
        pulls.close(made.number)
        assert pulls.open() and pulls.for_branch("rule") and pulls.get(1) and pulls.changes(1)
        reviews.edit(1, reviews.comment(1, "Checked.").id, "Checked again.")
        reviews.review(1, pull.head, [InlineComment(path="cart.py", line=1, text="Use pathlib.")])
        assert reviews.account() and reviews.conversation(1) and reviews.discussions(1)
        assert reviews.reactions(1, str(root.id))
        github.protect(checks=["test"], approvals=1)
        github.classic = {"required_status_checks": {"contexts": ["test"], "checks": [], "strict": False}}
        github.check_runs = [{"name": "lint", "status": "completed", "conclusion": "success", "app": {"id": 1}}]
        github.set_status(pull, "test", "success")
        github.give_verdict(pull, "alice", True)
        for github.has_async_merge in (True, False):
            pull.state = "open"
            assert merge(client, merge_state(client, 1), "squash").outcome == "merged"

    api = OpenApi()
    rest = [(request, reply) for request, reply in exchanges if "graphql" not in request.path]
    assert {(request.path, fault) for request, reply in rest for fault in api.faults(request, reply)} == set()
    assert len({api.operation(request)["operationId"] for request, _ in rest}) >= 25
    request, reply = rest[0]
    reply.body[0] |= {"invented": True, "number": "one"}
    assert len(list(api.faults(request, reply))) == 2


def connections(selections, times=1):
    """GitHub's measure: each connection counts once for every node above it. A hundred of them cost a point."""
    total = 0
    for field in selections.selections if selections else ():
        size = next((int(each.value.value) for each in field.arguments or () if each.name.value == "first"), 0)
        assert size <= 100
        total += (times if size else 0) + connections(field.selection_set, times * (size or 1))
    return total


def test_graphql_queries_and_replies_fit_the_schema_and_cost_under_ten_points(github, store, exchanges):
    for number in range(100):
        pull = github.add_pull()
        github.say(pull, ["alice", "lint[bot]", None][number % 3], "Needs a test.", kind="summary")
        for _ in range(12 if number < 10 else 0):
            github.say(pull, "alice", "Use pathlib.", path="cart.py")
    github.app = "checker[bot]"

    collect_forge(store, "github")
    with closing(connect(store.repo)) as client:
        client.reviews.account()
        github.classic, github.may_read_protection = {}, False
        reviews = {"required_approving_review_count": 0, "required_review_thread_resolution": False}
        github.rules = [{"type": "pull_request", "parameters": reviews | {"require_code_owner_review": True}}]
        merge_state(client, 1)

    described = json.loads(GRAPHQL.read_bytes())
    schema = graphql.build_client_schema(described.get("data", described), assume_valid=True)
    points = []
    for request, reply in (each for each in exchanges if "graphql" in each[0].path):
        query = graphql.parse(request.body["query"])
        assert graphql.validate(schema, query) == []
        # Running the query over the reply gives the reply back only if that has the schema's shape and values.
        again = graphql.execute_sync(
            schema,
            query,
            reply.body["data"],
            variable_values=request.body["variables"],
            field_resolver=lambda parent, info, **_: parent[info.path.key],
        )
        assert (again.errors, again.data) == (None, reply.body["data"])
        points.append(connections(query.definitions[0].selection_set) / 100)
    assert len(points) == 6
    assert 8 <= max(points) <= 9
