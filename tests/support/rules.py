"""Rules in force, made by the real delivery."""

from review_memory.deliver.integrate import integrate
from tests.support import records


def admit(store, text, *, at=records.START, **fields):
    """Write an approved rule into the working tree and return its id."""
    proposal = records.decided(records.proposal(text, **fields), delivery="working-tree", creates=True, at=at)
    store.proposals.put(proposal)
    result = integrate(store, [proposal.key])
    assert result.delivered, result
    return proposal.key
