"""What CI can tell about harness files from the repository alone: no model and no local store."""

import re
from collections.abc import Iterator
from typing import Literal

from review_memory.core.config import CONFIG_PATH, parse_config
from review_memory.core.errors import DamagedRecord, ReviewMemoryError
from review_memory.core.harness import Harness, imported_files
from review_memory.core.records.record import Frozen
from review_memory.core.records.rule import Declined, RecordedEdit, Rule
from review_memory.core.store.folder import R
from review_memory.core.store.store import DECLINED_PATH, RULES_PATH, Store
from review_memory.core.text import HIDDEN, estimate_tokens
from review_memory.core.tree import CommitTree, SparseTree, Tree, tree_at
from review_memory.rules.active import locate_rules
from review_memory.rules.ageing import lost_globs
from review_memory.rules.files.edits import EDITS_PATH, content_digest, is_recorded
from review_memory.rules.files.frontmatter import frontmatter_problems
from review_memory.rules.files.kinds import WITH_HEADER, kind_of
from review_memory.rules.files.markdown import Document
from review_memory.rules.files.rule_lines import marked_ids, rule_lines
from review_memory.rules.files.splice import without_rules
from review_memory.rules.reach import Files, present_files

_RECORD_FOLDERS = (f"{RULES_PATH}/", f"{DECLINED_PATH}/", f"{EDITS_PATH}/")
_CONFLICT = re.compile(r"([<>|])\1{6}(?:\1* .*[^<>|])?|={7}")


class Problem(Frozen):
    path: str
    line: int = 1
    severity: Literal["error", "warning"] = "error"
    message: str


class Verification(Frozen):
    problems: tuple[Problem, ...]
    files: int
    rules: int


def verify(store: Store, base: str | None = None) -> Verification:
    tree = tree_at(store.repo, None)
    # A sparse checkout may leave the settings off the disk too.
    config = parse_config(tree.read(CONFIG_PATH) or b"") if isinstance(tree, SparseTree) else store.config
    harness = Harness(store.repo.root, config)
    problems: list[Problem] = []
    files = _real_files(tree, [path for path in store.repo.files() if harness.covers(path)], problems)
    rules = {rule.id: rule for rule in _records(tree, RULES_PATH, Rule, problems)}
    _records(tree, DECLINED_PATH, Declined, problems)
    _records(tree, EDITS_PATH, RecordedEdit, problems)
    for real, name in files.items():
        problems += _file_problems(tree, real, name, config.rules.file_tokens)
    problems += _rule_problems(tree, [real for real, name in files.items() if kind_of(name)], rules)
    fork = None if base is None else _fork_point(store, base)
    problems += _scope_problems(tree, rules, fork.commit if fork else "HEAD")
    if fork:
        imported = {path: path for path in imported_files(store.repo.root, files.values())}
        problems += _unrecorded_changes(tree, fork, harness, imported | files)
    ordered = sorted(problems, key=lambda problem: (problem.path, problem.line))
    return Verification(problems=tuple(ordered), files=len(files), rules=len(rules))


def _real_files(tree: Tree, paths: list[str], problems: list[Problem]) -> dict[str, str]:
    """Each file once, with a name that an agent loads it by."""
    files: dict[str, str] = {}
    for path in paths:
        try:
            real = tree.resolve(path)
            if tree.content(real) is None:
                continue
            if real == path or real not in files:
                files[real] = path
        except ReviewMemoryError:
            problems.append(Problem(path=path, severity="warning", message="links to something outside the repository"))
    return files


def _records(tree: Tree, folder: str, kind: type[R], problems: list[Problem]) -> list[R]:
    sound = []
    for name in tree.names(folder):
        if not name.endswith(".json"):
            continue
        try:
            record = tree.record(folder, kind, name.removesuffix(".json"))
            if not record or f"{record.key}.json" != name:
                raise DamagedRecord("holds the record of another id. Rename or delete it.")
            sound.append(record)
        except DamagedRecord as error:
            problems.append(Problem(path=f"{folder}/{name}", message=str(error).removeprefix(f"{folder}/{name} ")))
    return sound


def _file_problems(tree: Tree, real: str, name: str, budget: int) -> Iterator[Problem]:
    content = tree.content(real) or b""
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        if kind_of(name):  # A skill may ship pictures and other binary files.
            yield Problem(path=real, line=content.count(b"\n", 0, error.start) + 1, message="is not UTF-8 text")
        return
    document = Document(text)
    for number, line in enumerate(document.lines, 1):
        if hidden := HIDDEN.search(line):
            yield Problem(path=real, line=number, message=f"holds the hidden character U+{ord(hidden[0]):04X}")
    yield from _conflict(real, document)
    for message in frontmatter_problems(name, text):
        yield Problem(path=real, message=message)
    tokens = estimate_tokens(text)
    if kind_of(name) and tokens > budget:
        message = f"has {tokens:,} tokens, over the budget of {budget:,}. Shorten it, or raise rules.file_tokens"
        yield Problem(path=real, line=text.count("\n", 0, budget * 4) + 1, message=message)


def _conflict(path: str, document: Document) -> Iterator[Problem]:
    """The first marker that a merge left. In a fence it may be an example, and `=======` may underline a title."""
    marks = {index: line for index, line in enumerate(document.lines) if _CONFLICT.fullmatch(line.strip())}
    if not marks:
        return
    is_markdown = path.endswith((".md", ".mdc"))
    fenced, underlines = _fences_and_underlines(document) if is_markdown else (set(), set())
    quoted = []
    for index, line in marks.items():
        may_be_underline = not is_markdown or index in fenced or index in underlines
        if line.strip() == "=======" and may_be_underline:
            continue
        if index not in fenced:
            yield Problem(path=path, line=index + 1, message="holds a merge conflict's marker. Resolve the conflict")
            return
        if not line.startswith((" ", "\t")):
            quoted.append(index)
    if quoted:
        message = "holds a merge conflict's marker in a fence. Resolve the conflict, or indent it if it is an example"
        yield Problem(path=path, line=quoted[0] + 1, severity="warning", message=message)


def _fences_and_underlines(document: Document) -> tuple[set[int], set[int]]:
    """The lines of code blocks, and the last line of each heading, counted from 0."""
    fenced: set[int] = set()
    underlines: set[int] = set()
    for token in document.blocks:
        if token.map and token.type in ("fence", "code_block"):
            fenced.update(range(*token.map))
        elif token.map and token.type == "heading_open":
            underlines.add(token.map[1] - 1)
    return fenced, underlines


def _scope_problems(tree: Tree, rules: dict[str, Rule], base: str) -> Iterator[Problem]:
    scoped = [rule for rule in locate_rules(tree, rules.values()) if rule.scope != "repository"]
    if not scoped:
        return
    lost = lost_globs(tree.repo, scoped, Files(present_files(tree.repo)), base)
    for rule in scoped:
        if globs := lost.get(rule.id):
            message = f"no file matches {', '.join(globs)} any more. Correct the scope of rule {rule.id}, or retire it"
            yield Problem(path=rule.target, line=rule.line.line, severity="warning", message=message)


def _rule_problems(tree: Tree, files: list[str], rules: dict[str, Rule]) -> Iterator[Problem]:
    seen = set()
    marked: dict[str, tuple[str, int]] = {}
    for path in files:
        marked |= {rule_id: (path, line) for rule_id, line in marked_ids(tree.text(path)).items()}
        for line in rule_lines(tree.text(path)):
            seen.add(line.id)
            if line.id not in rules:
                message = f"rule {line.id} has no record. Remove the line, or propose it with `review-memory remember`"
                yield Problem(path=path, line=line.line, message=message)
            elif line.digest != rules[line.id].digest:
                message = f"rule {line.id} was reworded by hand. The next delivery brings its record in step"
                yield Problem(path=path, line=line.line, severity="warning", message=message)
    for rule in rules.values():
        if rule.id in seen:
            continue
        if rule.id in marked:
            path, number = marked[rule.id]
            message = (
                f"rule {rule.id} is not active, because its marker is no longer in a list item. Put it back in one"
            )
            yield Problem(path=path, line=number, severity="warning", message=message)
            continue
        message = f"rule {rule.id} was deleted from {rule.target} by hand. The next delivery retires its record"
        yield Problem(path=f"{RULES_PATH}/{rule.id}.json", severity="warning", message=message)


def _fork_point(store: Store, base: str) -> CommitTree:
    """What the base gained after this branch left it is not this branch's change."""
    named = CommitTree(store.repo, base)
    return CommitTree(store.repo, store.repo.ask("merge-base", named.commit, "HEAD") or named.commit)


def _unrecorded_changes(tree: Tree, base: CommitTree, harness: Harness, files: dict[str, str]) -> Iterator[Problem]:
    changed = tree.repo.run("diff", "-z", "--name-only", "--no-renames", base.commit, "--").split("\0")
    untracked = tree.repo.run("ls-files", "-z", "--others", "--exclude-standard").split("\0")
    for path in sorted({*changed, *untracked} - {""}):
        if path not in files and not harness.covers(path):
            continue
        if not path.startswith(_RECORD_FOLDERS):
            if _says(base, path) != _says(tree, path) and not is_recorded(tree, path):
                yield Problem(path=path, severity="warning", message="was changed with no record of an approval")
        elif path.startswith(RULES_PATH) and _dropped_quietly(tree, path):
            yield Problem(path=path, severity="warning", message="was deleted with no record of a retirement")


def _dropped_quietly(tree: Tree, record: str) -> bool:
    return tree.content(record) is None and tree.content(record.replace(RULES_PATH, DECLINED_PATH, 1)) is None


def _says(tree: Tree, path: str) -> str | None:
    """A file that holds only rules, under the header they need, came with the first and goes with the last."""
    link = tree.link(path)
    if link is not None:
        return link
    content = tree.content(path)
    if content is not None and kind_of(path):
        text = content.decode(errors="replace")
        rest = Document(without_rules(text))
        own_words = rest.body if kind_of(path) in WITH_HEADER else rest.text
        if rule_lines(text) and not own_words.strip():
            return None
    return content_digest(path, content)
