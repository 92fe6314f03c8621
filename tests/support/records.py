"""Small valid records, with any field replaced."""

from datetime import UTC, datetime, timedelta

from review_memory.core.records.item import Comment, Item, item_id, pull_occasion
from review_memory.core.records.labeling import LabelEvidence, Labeling
from review_memory.core.records.lifecycle import advance
from review_memory.core.records.proposal import Citation, Decided, Proposal
from review_memory.core.text import digest

PROJECT = "forge.example/acme/shop"
START = datetime(2026, 1, 1, tzinfo=UTC)


def item(number=1, text="Please use pathlib here, not os.path.", *, pr=None, author=None, **fields):
    pr = pr or number
    comment = Comment(
        id=str(number), text=text, author=author or f"reviewer{number}", created_at=START + timedelta(days=pr)
    )
    return Item(
        **{
            "id": item_id(PROJECT, str(number)),
            "source_type": "review_thread",
            "source_reference": f"https://{PROJECT}/pull/{pr}#discussion_r{number}",
            "repository": PROJECT,
            "occasion": pull_occasion(PROJECT, pr),
            "comments": (comment,),
            "path": "shop/cart.py",
            "captured_at": START,
            "raw_text": f"reviewer: {text}",
        }
        | fields
    )


def labeling(of, lesson="Use `pathlib` instead of `os.path`.", **fields):
    return Labeling(
        **{
            "id": of.id,
            "revision": of.revision,
            "labels": (LabelEvidence(label="rule", evidence=of.comments[0].text),),
            "engine": "agent",
            "labeled_at": START,
            "confidence": 0.8,
            "lesson": lesson,
        }
        | fields
    )


def citation(of):
    first = of.comments[0]
    return Citation(
        item=of.id,
        source_type=of.source_type,
        occasion=of.occasion,
        said_at=of.said_at,
        quote=first.text,
        url=of.source_reference,
        author=first.author,
        quotable=of.quotable,
    )


def proposal(text="Use `pathlib` instead of `os.path`.", *, items=None, **fields):
    items = [item(1), item(2)] if items is None else items
    return Proposal(
        **{
            "candidate_id": digest(text)[:8],
            "rule_text": text,
            "evidence_refs": tuple(each.id for each in items),
            "evidence": tuple(map(citation, items)),
            "confidence": 0.8,
            "rationale": "Reviewers asked for this in two pull requests.",
            "suggested_target": "AGENTS.md",
            "created_at": START,
            "repository": PROJECT,
        }
        | fields
    )


def decided(of, decision="accept", delivery="branch", **fields):
    """The proposal after a person answered its card."""
    answer = {"at": START, "by": "Tester", "channel": "terminal", "digest": of.change_digest(delivery)} | fields
    return advance(of, Decided(decision=decision, delivery=delivery, **answer))
