"""The proposal that answers each concern. Nothing changes until a person accepts its card."""

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import FileEdit, Proposal
from review_memory.core.records.record import now
from review_memory.core.text import counted, estimate_tokens, shorten, split_sentences
from review_memory.rules.attention import Concern, Survey
from review_memory.rules.files.choice import read_target, suggest_target
from review_memory.rules.files.frontmatter import new_header
from review_memory.rules.files.kinds import kind_of
from review_memory.rules.files.markdown import Document, decode_text, is_blank
from review_memory.rules.files.passages import Passage, passages
from review_memory.rules.files.rewriting import with_new_words, without_passage
from review_memory.rules.files.rule_lines import RuleLine, scoped_item
from review_memory.rules.revision import ASKED_FOR, file_once, free_edit_id, retire, reword
from review_memory.rules.sections import Section, moved_lines, relinked
from review_memory.rules.view import RuleView

_WORTH_COPYING = 1500  # Tokens. Every session pays for a copy, so more than this gets a pointer.
_BARE_IMPORT = re.compile(r"(?<!\S)@[^\s`]+")


class Fix(NamedTuple):
    does: str  # What the proposal would do, to follow "to".
    propose: Callable[[], Proposal]


def fix_for(survey: Survey, concern: Concern) -> Fix:
    """Cheap: the work is left to `propose`."""
    fixer = _Fixer(survey, concern)
    if concern.section:
        return fixer.move_section(concern.section)
    if concern.spare:
        return fixer.move_to_skill(concern.spare)
    if concern.kind == "over_budget":
        return Fix("check it again once you have", fixer.leave_to_a_person)
    if concern.renames:
        return fixer.mend_names()
    rule = concern.rules[0]
    if concern.kind == "unread" or (concern.kind == "still_asked" and survey.is_unread(rule)):
        return fixer.bring_to_agents()
    if concern.kind == "still_asked":
        return Fix("reword it as reviewers put it", partial(fixer.reword_from_reviews, rule))
    if concern.other_file:
        return Fix(f"import {concern.other_file} in their place", partial(fixer.import_instead, concern.other_file))
    if concern.kind == "twice" and rule.standing == "written":
        return Fix("remove this copy", fixer.remove_copy)
    does = "retire it, if it is the one at fault" if concern.kind == "contradicted" else "retire it"
    return Fix(does, fixer.retire)


class _Fixer:
    def __init__(self, survey: Survey, concern: Concern) -> None:
        self._survey, self._store, self._concern = survey, survey.store, concern

    def mend_names(self) -> Fix:
        concern = self._concern
        old = concern.passage.text if concern.passage else concern.rules[0].line.item
        lost = [name for name, similar in concern.renames if not similar]
        shorter = _unlisted(old, lost)
        kept = [sentence for sentence in split_sentences(shorter) if not _names_any(sentence, lost)]
        new = self._renamed(" ".join(kept))
        does = "drop what names it" if lost else "use today's name"
        passage = concern.passage or self._passage_of(concern.rules[0])
        if concern.rules and not new:
            return Fix("retire it", self.retire)
        if passage:
            return Fix(does, partial(self._rewrite_passage, passage, new, renames_only=not lost))
        return Fix(does, partial(reword, self._store, concern.rules[0].id, new))

    def _passage_of(self, rule: RuleView) -> Passage | None:
        """Editing it in place keeps the team's line breaks."""
        found = passages(self._survey.document(rule.target)) if rule.guarded else []
        return next((each for each in found if (each.line, each.text) == (rule.line.line, rule.line.item)), None)

    def retire(self) -> Proposal:
        return retire(self._store, self._concern.rules[0].id, shorten(self._concern.reason, 300))

    def _renamed(self, text: str) -> str:
        for name, similar in self._concern.renames:
            if similar:
                new = f"{similar}/" if name.endswith("/") else similar
                text = re.sub(rf"(?<![\w/]){re.escape(name)}(?!\w)", new.replace("\\", r"\\"), text)
        return text

    def _rewrite_passage(self, passage: Passage, new: str, *, renames_only: bool) -> Proposal:
        document = self._document(self._concern.path)
        if renames_only:
            old = [line.rstrip("\r\n") for line in document.lines[passage.line - 1 : passage.last_line]]
            after = document.spliced(passage.line - 1, passage.last_line, list(map(self._renamed, old)))
        elif new and (passage.form != "row" or new.count("|") == passage.text.count("|")):
            after = with_new_words(document.text, _place(passage), new)
        else:
            return self._edit(self._concern.path, _without(document, [passage]), "Drop a path that is gone from")
        return self._edit(self._concern.path, after, "Correct a name in")

    def bring_to_agents(self) -> Fix:
        source, rules = self._concern.path, self._concern.rules
        target = suggest_target(self._store, "repository", ())
        link = f"[{source}]({posixpath.relpath(source, posixpath.dirname(target) or '.')})"
        items = []
        for rule in rules:
            item = _BARE_IMPORT.sub(r"`\g<0>`", relinked(rule.rule_text, source, target))
            items.append(f"- {scoped_item(item, rule.scope)}")
        if estimate_tokens("".join(items)) > _WORTH_COPYING:
            lines = [f"Before you change code, read {link} and follow its rules."]
            return Fix(f"point to it from {target}", partial(self._append, target, lines, f"Point to {source} from"))
        lines = [f"## From {source}", "", *items]
        summary = f"Copy {counted(len(rules), 'rule')} from {source} to"
        does = f"copy {'it' if len(rules) == 1 else 'them'} to {target}"
        return Fix(does, partial(self._append, target, lines, summary))

    def reword_from_reviews(self, rule: RuleView) -> Proposal:
        """The fullest lesson that may be quoted, for the person to edit on the card."""
        lessons = []
        for match in self._store.matches.all():
            if match.rule_id == rule.id and not match.contradicts:
                labeling, item = self._store.labels.readable(match.id), self._store.items.readable(match.id)
                if labeling and labeling.has_lesson and item and item.quotable and labeling.lesson != rule.rule_text:
                    lessons.append(labeling.lesson)
        if not lessons:
            raise ReviewMemoryError(
                f"Reviewers gave no other words that may be shared. Give yours: review-memory reword {rule.id} TEXT"
            )
        return reword(self._store, rule.id, shorten(max(lessons, key=len), 500))

    def remove_copy(self) -> Proposal:
        return self._edit(self._concern.path, self._without_copies(), "Remove a repeated rule from")

    def import_instead(self, other: str) -> Proposal:
        path = self._concern.path
        line = f"@{posixpath.relpath(other, posixpath.dirname(path) or '.')}"
        is_a_copy = self._document(path).text.split() == self._document(other).text.split()
        rest = Document("" if is_a_copy else self._without_copies())
        after = rest.spliced(rest.body_start, rest.body_start, [line, ""] if rest.text else [line])
        return self._edit(path, after, f"Import {other} in place of its copies in")

    def _without_copies(self) -> str:
        document = self._document(self._concern.path)
        # A line number alone may be the default branch's, and mean another line here.
        copies = {(rule.line.line, rule.line.item) for rule in self._concern.rules if rule.standing == "written"}
        return _without(document, [each for each in passages(document) if (each.line, each.text) in copies])

    def move_section(self, section: Section) -> Fix:
        """A card changes one file. The copy comes first, so that no answer to either card can lose the text."""
        source = self._concern.path
        target = section.folder + posixpath.basename(source)
        document = self._survey.document(source)
        lines = moved_lines(document, section, source, target)
        if "\n".join(lines) not in self._survey.tree.text(target).replace("\r\n", "\n"):
            copy = partial(self._append, target, lines, f'Copy "{section.title}" from {source} to')
            return Fix(f"copy it to {target}; then run it again to remove it here", copy)
        pointer = [f"Before you work in `{section.folder}`, read `{target}`.", ""]

        def remove() -> Proposal:
            after = self._document(source).spliced(section.start, section.end, pointer)
            return self._edit(source, after, f'Remove "{section.title}", which is now in {target}, from')

        return Fix(f"remove it here, now that {target} has it", remove)

    def move_to_skill(self, sections: Sequence[Section]) -> Fix:
        """Agents load a skill only when they need it, and the guard watches it. Here too the copy comes first."""
        source, what = self._concern.path, f"{counted(len(sections), 'section')} with no rule"
        document = self._survey.document(source)
        home = ".claude" if kind_of(source) in ("claude", "claude-rule") else ".agents"
        for number in count(1):
            name = "project-notes" if number == 1 else f"project-notes-{number}"
            target = f"{home}/skills/{name}/SKILL.md"
            lines: list[str] = []
            for section in sections:
                lines += ["", *moved_lines(document, section, source, target)]
            there = self._survey.tree.text(target).replace("\r\n", "\n")
            if not there or "\n".join(lines) in there:
                break
        if not there:
            titles = "; ".join(section.title for section in sections)
            header = new_header(target, f"This project's notes on: {titles}", "repository").splitlines()
            copy = partial(self._append, target, [*header, *lines], f"Copy {what} from {source} to")
            return Fix(f"copy {what} to a skill; then run it again to remove the text here", copy)

        def remove() -> Proposal:
            rest = self._document(source)
            for section in reversed(sections):
                pointer = [f'The notes on "{section.title}" are in `{target}`.', ""]
                rest = Document(rest.spliced(section.start, section.end, pointer))
            return self._edit(source, rest.text, f"Remove {what}, now in {target}, from")

        return Fix(f"remove {what} here, now that {target} has the text", remove)

    def leave_to_a_person(self) -> Proposal:
        raise ReviewMemoryError(f"No part of {self._concern.path} can be moved safely. {self._concern.reason}")

    def _append(self, target: str, lines: list[str], summary: str) -> Proposal:
        document = Document(read_target(self._survey.tree, target) or "")
        end = len(document.lines)
        gap = [""] if end and not is_blank(document.lines[-1]) else []
        return self._edit(target, document.spliced(end, end, [*gap, *lines]), summary)

    def _document(self, path: str) -> Document:
        return Document(decode_text(self._survey.tree.read(path) or b"", path))

    def _edit(self, path: str, after: str, summary: str) -> Proposal:
        content = self._survey.tree.read(path)
        before = None if content is None else decode_text(content, path)
        if before == after:
            raise ReviewMemoryError(f"Other text depends on {self._concern.location}, so edit that by hand.")
        proposal = Proposal(
            candidate_id=free_edit_id(self._store, path, FileEdit(before=before, after=after)),
            kind="edit",
            rule_text=f"{summary} {path}.",
            confidence=1.0,
            rationale=f"{self._concern.location}: {self._concern.reason}",
            suggested_target=path,
            created_at=now(),
            repository=self._store.repo.project,
            origin="person",
            rank=ASKED_FOR,
            edit=FileEdit(before=before, after=after),
            delivery="working-tree",
        )
        return file_once(self._store, proposal)


def _unlisted(text: str, names: Sequence[str]) -> str:
    """Take names out of "`a` and `b`", where the sentence stands without them."""
    for name in names:
        quoted = re.escape(f"`{name}`")
        text = re.sub(rf"(?<=`)(?:,? and|,? or|,) {quoted}|{quoted}(?:,? and|,? or|,) (?=`)", "", text)
    return text


def _without(document: Document, unwanted: Sequence[Passage]) -> str:
    """One that introduces others stays, unless they all go. Nothing else that is nested in one is lost."""
    for passage in reversed(unwanted):
        if passage.before_code or any(led not in unwanted for led in passage.led):
            continue
        document = Document(without_passage(document.text, _place(passage), range(len(document.lines) + 1)))
    return document.text


def _place(passage: Passage) -> RuleLine:
    return RuleLine("", passage.text, passage.line, passage.last_line)


def _names_any(sentence: str, names: Sequence[str]) -> bool:
    """`src/api` is not named by `src/api2` or by `web/src/api`."""
    return any(re.search(rf"(?<![\w/-]){re.escape(name)}(?![\w-])", sentence) for name in names)
