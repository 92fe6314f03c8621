import html
import re
import shutil
from datetime import timedelta

import pytest
from playwright.sync_api import sync_playwright

from review_memory.check.unattended.calibration.result import Calibration, Figure, calibration_id, calibrations
from review_memory.check.unattended.matrix import Counts
from review_memory.check.unattended.quality import keep_matrix
from review_memory.core.records.proposal import Conflict
from review_memory.core.records.rule import Match
from review_memory.engines.results import Usage
from review_memory.journal.events import record_event
from review_memory.memory.report import evidence, rules
from review_memory.memory.report.contents import contents
from review_memory.memory.report.journal import journal_lines
from review_memory.memory.report.page import render
from review_memory.memory.report.rules import chart
from review_memory.rules.impact import Month, RuleImpact, rate
from review_memory.rules.revision import retire, reword
from review_memory.rules.written import written_rules
from tests.support import records
from tests.support.rules import admit

HOSTILE = "</q><img src=x onerror=document.title='run'><script>document.title='run'</script>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PRIVATE = "Our biggest customer, Zanzibar, hates retries."
NOTE = {"source_type": "note", "quotable": False}


def text_of(store, section=None):
    """What a reader sees of the page or of one section, with every fold open."""
    part = f'<section id="{section}">.*?</section>' if section else "<main>.*</main>"
    markup = re.search(part, render(contents(store)), re.DOTALL)[0]
    spaced = re.sub(r"<[^>]*>", " ", re.sub(r"</?code[^>]*>", "", markup))
    return " ".join(html.unescape(spaced).split())


def match(item, rule_id, **fields):
    where = {"occasion": item.occasion, "said_at": item.said_at, "url": item.source_reference}
    return Match(id=item.id, rule_id=rule_id, **where, **fields)


@pytest.fixture
def lived_in(clone, store, monkeypatch):
    """Sixty labelled pull requests, a day apart. Two rules merge halfway, and one is then asked for more than ever."""
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2025-12-01T00:00:00Z")
    clone.commit({"AGENTS.md": "# Shop\n\n- Never log a card number.\n"})
    items = [records.item(number, f"Remark {number} on `to_cents`.") for number in range(2, 62)]
    hostile = records.item(1, HOSTILE, source_reference="javascript:document.title='run'")
    store.items.put_many([hostile, *items, *map(records.item, range(70, 75))])
    store.labels.put_many(map(records.labeling, [hostile, *items]))
    merged = records.START + timedelta(days=29, hours=12)
    admit(store, "Close every cursor.", items=[hostile], at=merged)
    money = admit(store, "Hold money in `Decimal`.", items=items[:2], at=merged, rationale="Floats lose cents.")
    monkeypatch.setenv("GIT_COMMITTER_DATE", merged.isoformat())
    clone.commit({})
    (written,) = written_rules(store)
    store.matches.put_many([match(item, money) for item in items[28:48]])
    store.matches.put_many([match(item, written.id) for item in items[50:53]])
    store.proposals.put_many([records.proposal(f"Pass timeout {n}.", items=[items[55]], rank=n) for n in range(12)])
    store.proposals.put(records.decided(records.proposal("Sort imports.", items=items[56:58]), "defer"))
    return store


def test_every_figure_agrees_with_status_impact_and_rules(lived_in, clone):
    measured, standing, screen = map(clone.json, ("impact", "status", "rules"))  # The first files a rewording.
    page = text_of(lived_in)
    assert (standing["unlabelled"], len(screen["attention"])) == (5, 2)
    expected = [
        f"{standing['unlabelled']} of {standing['items']} threads not labelled yet",
        f"{standing['lessons']} lessons",
        f"{standing['proposals']['pending']} proposals waiting",
        f"{standing['proposals']['pending']} pending, {standing['proposals']['deferred']} deferred",
        f"{standing['rules']} approved and {len(screen['written'])} written by hand",
        *(f"{file['path']} {file['rules']} rules, {file['tokens']} tokens" for file in screen["files"]),
    ]
    for flag in screen["attention"]:
        expected.append(f"{flag['reason']} {flag['command']}")
    for rule in measured["rules"] + measured["written"]:
        for name in ("before", "after"):
            of = rule[name]
            if of["pull_requests"]:
                expected.append(
                    f"{name.title()} {of['per_100']} per 100 PRs ({of['complaints']} of {of['pull_requests']};"
                )
        expected.append(f"Verdict {rule['verdict']}")
    assert [each for each in expected if each not in page] == []


def test_a_rule_that_gets_worse_comes_first_with_its_reason_and_every_quote(lived_in):
    assert text_of(lived_in, "attention").startswith("Needs attention Getting worse Hold money in Decimal.")
    page = text_of(lived_in, "rules")
    assert "Approved Hold money in Decimal. Getting worse" in page
    assert "Why: Floats lose cents." in page
    for number in (2, 3, *range(30, 50)):
        assert f"Remark {number} on to_cents. reviewer{number} #{number}" in page
    assert "Written by hand at AGENTS.md:3" in page


def test_a_written_rules_flag_says_how_many_complaints_are_older_than_its_words(lived_in, clone, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", (records.START + timedelta(days=53, hours=12)).isoformat())
    clone.commit({"CONTRIBUTING.md": "# Style\n\n- Never commit a secret.\n"})
    (rule,) = (rule for rule in written_rules(lived_in) if "secret" in rule.rule_text)
    lived_in.matches.put_many([match(records.item(number), rule.id) for number in (10, 11)])
    assert "Never commit a secret. Asked for " in text_of(lived_in, "rules")
    lived_in.matches.put(match(records.item(60), rule.id))
    assert "3 pull requests, all but one before it was last worded, on 2026-02-23." in text_of(lived_in, "attention")
    assert "Never commit a secret. Still broken" in text_of(lived_in, "rules")


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Never use `memcmp` (see [#823](https://forge.example/823)).", "Never use memcmp (see #823)."),
        ("You **must** call [`close`](#close).", "You must call close."),
        ("Never write `[a](b)`, `**a**` or table[i](x).", "Never write [a](b), **a** or table[i](x)."),
        ("Never edit src/**/a or lib/**/b.", "Never edit src/**/a or lib/**/b."),
    ],
)
def test_a_written_rule_reads_without_its_markdown(store, clone, written, shown):
    clone.commit({"AGENTS.md": f"# Shop\n\n- {written}\n"})
    assert shown in text_of(store, "rules")


def test_the_journal_gives_the_words_of_an_accepted_rule(store):
    record_event(store, "decided", proposal=admit(store, "Never retry."), decision="accept", by="Tester")
    assert "The rule now reads: Never retry." in text_of(store, "journal")


def test_a_capped_list_says_what_it_leaves_out(lived_in, monkeypatch):
    monkeypatch.setattr(rules, "_MOST_OF_A_KIND", 1)
    monkeypatch.setattr(evidence, "_MOST_QUOTES", 5)
    page = text_of(lived_in, "rules")
    assert "Approved 1 of 2; review-memory rules --all lists them all Hold money" in page
    assert "15 older, left out" in page


@pytest.mark.slow
@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_page_in_a_browser(lived_in, clone):
    keep_matrix(lived_in, "run", Counts(covered=1), subject="a local change", ending="complete")
    report = clone.root / clone.json("report")["path"]
    assert clone.git("status", "--porcelain") == ""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(report.as_uri())
        assert requests == [report.as_uri()]
        assert HOSTILE in page.locator("q").all_text_contents()
        assert page.locator("img, a[href^=javascript]").count() == 0
        assert page.locator("q:visible, .events:visible").count() == 0

        search_finds_words_and_no_labels(page)
        page.goto("about:blank")
        page.go_back()
        page.wait_for_selector(".searching")
        assert page.locator(".entry:visible").count() == 1
        page.click("nav >> text=Rules")
        assert page.locator(".entry:visible").count() > 10
        page.go_back()
        page.wait_for_selector(".searching")
        page.fill("#search", "")
        page.click("a.more >> nth=0")
        assert page.locator("svg:visible").count() == 1

        page.evaluate("document.querySelectorAll('details').forEach((fold) => { fold.open = true })")
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            narrowest = "cells => Math.min(...cells.map((cell) => cell.getBoundingClientRect().width))"
            assert page.locator(".rows > li > :not(.tag)").evaluate_all(narrowest) > 100
            for scheme, colour in {"light": "rgb(247, 247, 245)", "dark": "rgb(20, 23, 26)"}.items():
                page.emulate_media(color_scheme=scheme)
                assert page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor") == colour
        assert errors == []


def search_finds_words_and_no_labels(page):
    page.keyboard.press("/")
    page.keyboard.type("pass TIMEOUT")
    assert page.locator(".entry:visible").count() == 12  # Two of them from under the fold.
    for query, hits in {"latest": 0, "verdict": 0, "(": 0, "`Decimal`": 2, "#4": 0, "41": 1, "#41": 1}.items():
        page.fill("#search", query)
        assert (query, page.locator(".entry:visible").count()) == (query, hits)
    assert page.get_by_text("Remark 41").is_visible()


def test_an_empty_store_has_a_page_named_after_its_folder(store, clone):
    clone.git("remote", "add", "mirror", str(clone.root.parent / "elsewhere.git"))
    assert "No rule is active" in text_of(store)
    assert f"<h1>{clone.root.name} " in render(contents(store))


def test_a_store_with_nothing_labelled_does_not_look_finished(store):
    store.items.put_many(map(records.item, (1, 2)))
    assert "2 of 2 threads not labelled yet" in text_of(store, "attention")
    assert "More may come from the 2 threads" in text_of(store, "proposals")


def test_a_report_cannot_overwrite_an_instruction_file(clone):
    assert "ends in .html" in clone.run("report", "-o", "AGENTS.md", code=2).stderr


@pytest.mark.parametrize("months_before", [0, 3, 120])
@pytest.mark.parametrize("months_after", [0, 9])
def test_the_chart_cuts_the_merge_month_and_loses_no_complaint(months_before, months_after):
    numbers = range(2026 * 12 - months_before, 2026 * 12 + months_after + 1)
    months = [Month(month=f"{n // 12}-{n % 12 + 1:02}", complaints=3, pull_requests=9) for n in numbers]
    before, after = 3 * months_before + 2, 3 * months_after + 1
    rates = {"before": rate(before, 2000), "after": rate(after, 90), "verdict": "no clear change"}
    drawn = chart(
        RuleImpact(id="a", rule_text="", merged_at=records.START + timedelta(days=20), months=months, **rates)
    )
    assert len(drawn.bars) <= 25
    assert (sum(drawn.bars[: drawn.merged]), sum(drawn.bars[drawn.merged :])) == (before, after)


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_rewording_and_a_retirement_show_the_old_words(store, clone, by_hand):
    clone.commit({"AGENTS.md": "# Shop\n\n- Never use tabs.\n" if by_hand else "# Shop\n"})
    rule_id = written_rules(store)[0].id if by_hand else admit(store, "Never use tabs.")
    reword(store, rule_id, "Indent with spaces.")
    retire(store, rule_id, "The formatter does it.")
    assert render(contents(store)).count('<del class="t">Never use tabs.') == 2
    page = text_of(store, "proposals")
    assert "Never use tabs. Indent with spaces. Reword" in page
    assert "Never use tabs. Retire Why: The formatter does it." in page


def test_a_proposal_shows_what_speaks_against_it(store, clone):
    clone.commit({"cart.py": "try_again()\n" * 18})
    doubts = {
        "dissent": (records.citation(records.item(9, "Retries saved us.")),),
        "conflicts": (Conflict(id="a", text="Always retry.", source="AGENTS.md"),),
        "enforce_with": "ruff",
    }
    store.proposals.put(records.proposal("Never call `try_again`.", **doubts))
    page = text_of(store, "proposals")
    for said in ("3 warnings 1 against", "Retries saved us. reviewer9 #9", "on 18 lines", "Always retry.", "ruff"):
        assert said in page


@pytest.mark.parametrize("kind", [{"source_type": "note"}, {"quotable": False}])
@pytest.mark.parametrize(
    ("rule_text", "has_public", "is_shown"),
    [(PRIVATE, False, False), ("Spare Zanzibar.", False, False), (PRIVATE, True, False), ("Never retry.", True, True)],
)
def test_private_words_do_not_reach_the_page(store, kind, rule_text, has_public, is_shown):
    private = records.item(1, PRIVATE, **kind)
    items = [private, records.item(2, "Please do not retry.")] if has_public else [private]
    proposal = records.proposal(rule_text, items=items, rationale="Zanzibar dislikes it.")
    conflict = Conflict(id=proposal.key, text=rule_text, source="proposal")
    opposite = records.proposal("Retry.", conflicts=(conflict,), dissent=(records.citation(private),))
    store.proposals.put_many([proposal, opposite])
    page = render(contents(store))
    assert "Zanzibar" not in page
    assert (rule_text in page) == is_shown
    assert "1 private item" in page


def test_a_rule_neither_quotes_nor_links_its_private_evidence(store):
    items = [records.item(n, PRIVATE, source_reference="https://forge.example/Zanzibar", **NOTE) for n in (1, 2, 3)]
    store.items.put_many(items)
    store.labels.put_many(map(records.labeling, items))
    rule_id = admit(store, "Never retry.", items=items[:1])
    store.matches.put_many([match(items[1], rule_id), match(items[2], rule_id, contradicts=True)])
    page = render(contents(store))
    assert "Newer evidence says the opposite" in page
    assert page.count("1 private item") == 3
    assert "Zanzibar" not in page


def test_a_fresh_clone_links_to_a_rules_evidence(store):
    store.proposals.delete(admit(store, "Never retry."))
    assert f'href="https://{records.PROJECT}/pull/2#discussion_r2" rel="noreferrer">#2' in render(contents(store))


def test_quality_is_a_trend_with_calibration_apart(store):
    assert text_of(store, "reviews").count("Not measured") == 2
    for unavailable in (0, 1, 9):
        keep_matrix(store, "run", Counts(covered=9, unavailable=unavailable), subject="x", ending="partial")
    figures = {"recall": Figure(right=9, of=10, value=0.9, needed=0.7, passed=True)}
    rest = {"recall_without_rules": 0.5, "lift": 0.4, "missed": (), "false_alarms": (), "usage": Usage()}
    names = {"id": calibration_id("a:b"), "engine": "a:b", "prompts": "", "corpus": ""}
    calibrations(store).put(Calibration(at=records.START, passed=True, figures=figures, **names, **rest))
    real, made_up = text_of(store, "reviews").split("Calibration on made-up changes")
    assert "Coverage 4 3 1 hunks judged: 50%" in real
    assert "Precision – – – not measured" in real
    assert made_up == " a:b Passed 2026-01-01 recall: 9 of 10"
    assert "The latest run of check failed in coverage." in text_of(store, "attention")


def test_the_journal_is_told_in_words(store):
    for accepted in (40, 2):
        record_event(store, "label", engine="agent", accepted=accepted)
    record_event(store, "decided", proposal="abc", decision="reject", by="Tester")
    record_event(store, "blocked")
    record_event(store, "{novel}", secret=PRIVATE)
    assert [what for _, what in journal_lines(store)] == [
        "Logged: {novel}.",
        "An agent was stopped from changing unknown.",
        "Tester rejected proposal `abc`.",
        "Labelled 42 threads.",
    ]
