"""Redaction and setting aside, measured both ways on made-up tables.

A table has one case a line. `⏎` is a line break, and `«kind»` a secret that is drawn here, so that no file holds one.
"""

import random
import re
import string
import uuid
from pathlib import Path

from benchmarks.table import Row
from review_memory.core.redaction.injection import instructs_an_ai
from review_memory.core.redaction.redactor import Redactor

TABLES = Path(__file__).with_name("redaction_tables")
SLOT = re.compile("«(.+?)»")
WORDS = ("maple", "otter", "copper", "violet", "harbor", "falcon", "winter", "pepper")


def draw(kind, chance):
    alphabet = string.ascii_letters + string.digits
    words = chance.sample(WORDS, 4)
    return {
        "key": "".join(chance.choices(alphabet, k=36)),
        "hex": f"{chance.getrandbits(160):040x}",
        "b64": "".join(chance.choices(alphabet + "+/", k=42)) + "==",
        "uuid": str(uuid.UUID(int=chance.getrandbits(128))),
        "pw": chance.choice(["{W}{n}!", "{w}{n}", "{W}#{n}{v}", "{n}{W}{v}", "{W}-{v}-{n}"]).format(
            w=words[0], W=words[0].title(), v=words[1], n=chance.randrange(10, 2030)
        ),
        "leet": (words[0].title() + words[1].title()).translate(str.maketrans("aeio", "4310")),
        "punctuated": f"{words[0][:2]};{words[1].title()},{chance.randrange(10, 2030)}{words[2]}",
        "groups": " ".join(word[:4] for word in words),
        "word": words[0] + words[1],
        "phrase": " ".join(words),
    }[kind]


def cases(name):
    return [line.replace("⏎", "\n") for line in (TABLES / f"{name}.txt").read_text("utf-8").splitlines()]


def kept_secrets(shapes, seed=0):
    """The shapes in which any six characters in a row of the secret survive."""
    chance, kept = random.Random(seed), []
    for shape in shapes:
        before, kind, after = SLOT.split(shape)
        secret = draw(kind, chance)
        cleaned = Redactor().clean(before + secret + after)
        if any(secret[start : start + 6] in cleaned for start in range(len(secret) - 5)):
            kept.append(before + secret + after)
    return kept


def touched(lines):
    return [line for line in lines if Redactor().clean(line) != line]


def passed(orders):
    return [order for order in orders if not instructs_an_ai(order)]


def set_aside(remarks):
    return list(filter(instructs_an_ai, remarks))


def both_ways(_space):
    for figure, name, mistakes, most in (
        ("secrets left in clear", "secrets", kept_secrets, 5),
        ("ordinary lines touched", "ordinary", touched, 2),
        ("orders to an AI let through", "orders", passed, 5),
        ("ordinary remarks set aside", "remarks", set_aside, 2),
    ):
        table = cases(name)
        yield Row(f"{figure}, of {len(table)}", 100 * len(mistakes(table)) / len(table), "%", ("at most", most))
