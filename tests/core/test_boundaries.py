"""Queries, settings and a proposal's status each have one owner."""

import ast
import re
from pathlib import Path

import pytest

import review_memory

PACKAGE = Path(review_memory.__file__).parent
SQL = re.compile(
    r"\b(SELECT .* FROM|INSERT (OR \w+ )?INTO|DELETE FROM|UPDATE \w+ SET|CREATE \w+|WHERE|ORDER BY|VACUUM)\b"
)
RAW_QUERY = re.compile(r"\bindex\.(query|column|count|settled)$|\b(items|labels|proposals)\.select$|^sqlite3\.connect$")
STATUSES = {"pending", "deferred", "approved", "rejected", "integrated", "retired", "superseded"}


def is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def queries(node):
    if isinstance(node, ast.Attribute):
        return RAW_QUERY.search(ast.unparse(node))
    return is_text(node) and SQL.search(node.value)


def assigns_settings(node):
    if not isinstance(node, ast.Attribute) or isinstance(node.ctx, ast.Load):
        return False
    return re.search(r"store\._?config$", ast.unparse(node))


def sets_a_status(node):
    """By building or copying a proposal with one. Other records have a `status` too, with other values."""
    if not isinstance(node, ast.Call):
        return False
    called = ast.unparse(node.func)
    if called == "Proposal":
        return any(keyword.arg in ("status", "history") for keyword in node.keywords)
    if not called.endswith((".model_copy", ".model_dump")):
        return False
    texts = {part.value for part in ast.walk(node) if is_text(part)}
    return "history" in texts or ("status" in texts and ("proposal" in called or texts & STATUSES))


@pytest.fixture(scope="module")
def modules():
    return {file.relative_to(PACKAGE).as_posix(): ast.parse(file.read_bytes()) for file in PACKAGE.rglob("*.py")}


@pytest.mark.parametrize(
    ("crosses", "owners", "example"),
    [
        (queries, ("core/store/", "collect/transcripts/opencode"), "store.index.count('items')"),
        (assigns_settings, (), "self._store.config = Config()"),
        (sets_a_status, ("core/records/lifecycle.py",), "each.model_copy(update={'status': 'approved'})"),
    ],
)
def test_only_the_owner_does_it(modules, crosses, owners, example):
    assert any(map(crosses, ast.walk(ast.parse(example))))
    found = []
    for name, tree in modules.items():
        if not name.startswith(owners):
            found += [f"{name}:{node.lineno}" for node in ast.walk(tree) if crosses(node)]
    assert found == []
