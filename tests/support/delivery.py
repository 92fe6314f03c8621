"""Approving and delivering a proposal as the gate would."""

from review_memory.deliver.integrate import integrate
from review_memory.deliver.plan import learn_base, plan
from tests.support.records import decided, proposal


def approve(store, text="Use tabs.", *, delivery="branch", quoted=(), **fields):
    """Store a proposal whose card a person accepted, and return its id."""
    made = proposal(text, delivery=delivery, **fields)
    learn_base(store, made)
    card = plan(store, made)
    carries = tuple(chore.key for chore in card.upkeep)
    store.proposals.put(decided(made, delivery=card.delivery, creates=card.creates, quoted=quoted, carries=carries))
    return made.candidate_id


def deliver(store, text="Use tabs.", **fields):
    name = approve(store, text, **fields)
    result = integrate(store, [name])
    assert result.waiting == ()
    return next(shipped for shipped in result.delivered if shipped.proposal == name)


def status(store, name):
    return store.proposals.require(name).status
