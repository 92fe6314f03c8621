"""Answers to label packets, as a capable model would give them."""

from tests.support.records import item


def entry(shown, **fields):
    """A valid entry for one of a packet's items."""
    quote = " ".join(shown["text"].split()[-4:])
    return {
        "item": shown["id"],
        "labels": [{"label": "rule", "evidence": quote}],
        "confidence": 0.8,
        "lesson": "Use `pathlib` instead of `os.path`.",
    } | fields


def label_all(packet):
    return {"packet": packet["packet"], "noise": [], "labeled": [entry(shown) for shown in packet["items"]]}


def labeller(request):
    """A script for `ScriptedModel`."""
    return label_all(request.packet)


def fill_inbox(store, count, text="Please use pathlib here, not os.path."):
    items = [item(number, f"{text} ({number})") for number in range(1, count + 1)]
    store.items.put_many(items)
    return items
