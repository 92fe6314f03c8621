"""What a proposed rule found in changes that were already merged."""

import json

from review_memory.domain.proposal import Proposal
from review_memory.domain.record import Identified
from review_memory.domain.text import counted, digest
from review_memory.store.folder import Folder
from review_memory.store.store import Store


class Trial(Identified):
    """`id` is the proposal's."""

    wording: str
    changes: int  # Those that were judged in full.
    flagged: int
    findings: int
    unjudged: int = 0

    def __str__(self) -> str:
        found = f" ({counted(self.findings, 'finding')})" if self.findings else ""
        gap = f"; {self.unjudged} more not judged" if self.unjudged else ""
        return f"flags {self.flagged} of {counted(self.changes, 'recent change')}{found}{gap}"


def trials(store: Store) -> Folder[Trial]:
    return store.cache("trials", Trial)


def wording_of(proposal: Proposal) -> str:
    return digest(proposal.rule_text, json.dumps(proposal.scope))


def trial_of(store: Store, proposal: Proposal) -> Trial | None:
    """None once the text or the scope has changed, since the count was about another rule."""
    return next((each for each in trials(store).many([proposal.key]) if each.wording == wording_of(proposal)), None)
