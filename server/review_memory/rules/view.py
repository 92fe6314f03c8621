"""The one shape in which a rule is read, whether it was approved, written by hand or only proposed."""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

from review_memory.core.records.labeling import Label
from review_memory.core.records.proposal import Scope
from review_memory.core.records.rule import Rule
from review_memory.core.text import split_sentences
from review_memory.rules.files.rule_lines import RuleLine

# "active" and "written" are in force. "approved" waits to be merged, here or in a teammate's pull request.
Standing = Literal["active", "written", "declined", "approved", "proposed"]

_NO_LINE = RuleLine(id="", item="", line=0, last_line=0)
_ALWAYS = datetime.fromtimestamp(0, UTC)


class RuleView(NamedTuple):
    """For a rule in force, the file is the truth for the wording, and for the scope where it states one."""

    id: str
    rule_text: str
    scope: Scope = "repository"
    labels: tuple[Label, ...] = ()
    target: str = "proposal"  # The path of the file that holds it now, if one does.
    line: RuleLine = _NO_LINE  # Its words in that file, with their first and last line.
    record: Rule | None = None  # Only an active rule has one.
    standing: Standing = "active"
    evidence: tuple[str, ...] = ()  # Item ids.
    repository: str | None = None  # An open proposal is its repository's own. What is settled holds for all.
    heading: str = ""  # The one that a written rule stands under.
    copies: "tuple[RuleView, ...]" = ()  # The other places that state a written rule in the same words.
    guarded: bool = True  # If not, as in CONTRIBUTING, it was read from the default branch.

    @property
    def lead_in(self) -> str:
        """What a written rule takes from the lines above it, such as "Never:"."""
        return self.rule_text.removesuffix(self.line.item).rstrip() if self.standing == "written" else ""

    @property
    def wordings(self) -> list[str]:
        """What to compare other words with. A written passage may hold several rules, a sentence each."""
        if self.standing != "written":
            return [self.rule_text]
        lead_in = self.lead_in
        first, *others = split_sentences(self.line.item, openers="*")
        joined = f"{lead_in.rstrip(':*_ ').lstrip('*_')} {first[:1].lower()}{first[1:]}" if lead_in else first
        return list(dict.fromkeys(filter(None, [self.rule_text, joined, *others])))

    @property
    def location(self) -> str:
        return f"{self.target}:{self.line.line}"

    @property
    def since(self) -> datetime:
        """When it was approved. Without a record, no evidence is older than the rule."""
        return self.record.approved_at if self.record else _ALWAYS

    @property
    def taught_by(self) -> str | None:
        """The first link to its evidence."""
        links = self.record.evidence if self.record else ()
        return next((link.url for link in links if link.url), None)
