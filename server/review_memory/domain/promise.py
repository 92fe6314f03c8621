"""How likely an item is to teach something, judged by its shape alone so that no language is favoured."""

from review_memory.domain.item import Item

_TYPED_HERE = ("note", "correction", "learning")


def promise(item: Item) -> float:
    """Higher is labelled first. It orders the queue and never keeps anything out of it."""
    if item.source_type in _TYPED_HERE:
        return 10.0
    if not item.comments:
        return 0.0
    first = item.comments[0]
    prose = first.text.partition("```")[0].strip()
    size = len(prose.encode())  # Bytes, since a dense script says as much in fewer characters.
    signs = (
        (3.0, first.role != "author"),  # Authors open threads to explain their own change.
        (1.0, first.authority == "maintainer"),
        (-1.0, first.authority == "outsider"),
        (1.0, size >= 30),
        (0.5, size >= 150),  # Room for a reason.
        (-0.5, prose.endswith(("?", "？", "؟"))),
        (1.0, "`" in prose),  # It names an API or a tool.
        (0.5, "://" in prose),
        (0.5, len(item.comments) > 1),  # Somebody acted on it.
    )
    return sum(weight for weight, present in signs if present)
