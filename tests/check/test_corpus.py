"""The corpus and its scoring. The judges here are scripts, so these figures say nothing about any model."""

from benchmarks.check import by_agent, check_all, score

TELLS = {"logging": "print(", "money": "float(", "sql": "= '", "timeout": "(url)", "migrations": "ALTER"}


def by_keyword(packet):
    findings = [
        {"hunk": hunk["id"], "rule": rule["id"], "quote": row, "reason": "A keyword.", "fix": "Remove it."}
        for hunk in packet["hunks"]
        for rule in packet["rules"]
        for row in hunk["text"].split("\n")
        if row[0] == ("-" if rule["id"] == "migrations" else "+") and TELLS[rule["id"]] in row and "def " not in row
    ]
    clean = [hunk["id"] for hunk in packet["hunks"] if all(each["hunk"] != hunk["id"] for each in findings)]
    return {"packet": packet["packet"], "clean": clean, "findings": findings}


def test_every_breach_can_be_anchored_and_a_keyword_search_falls_for_the_decoys(store):
    scores = score(check_all(store, by_agent(by_keyword)))

    assert (scores["cases"], scores["recall"], scores["precision"], scores["incomplete"]) == (21, 1, 0.833, {})
    assert [alarm.split()[0] for alarm in scores["false alarms"]] == ["clean-float-ratio", "clean-only-mentioned"]
