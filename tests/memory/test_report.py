import shutil
from datetime import timedelta

import pytest
from playwright.sync_api import sync_playwright

from review_memory.memory.report.contents import chart, contents
from review_memory.memory.report.page import render
from review_memory.rules.impact import Month, RuleImpact, rate
from tests.support import records
from tests.support.rules import admit

HOSTILE = "</q><img src=x onerror=document.title='run'><script>document.title='run'</script>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def report(clone, store):
    items = [
        records.item(1, HOSTILE, source_reference="javascript:document.title='run'"),
        records.item(2, "An internal remark.", quotable=False),
    ]
    store.items.put_many(items)
    store.labels.put_many(map(records.labeling, items))
    admit(store, "Hold money in `Decimal`.", items=items[:1])
    store.proposals.put_many(
        [records.proposal("Close <files>.", items=items, rank=2), records.proposal("Pass a timeout.", rank=1)]
    )
    clone.commit({})
    path = clone.json("report")["path"]
    assert clone.git("status", "--porcelain") == ""
    return clone.root / path


@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_page_works_by_keyboard_in_both_themes_and_outside_text_stays_text(report):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(report.as_uri())

        assert (requests, errors) == ([report.as_uri()], [])
        assert page.locator(".funnel b").all_inner_texts() == ["2", "2", "2", "3", "1"]
        assert page.locator("#rules svg rect").count() == 1
        assert page.locator("q").first.inner_text() == HOSTILE
        assert page.locator("img, a[href^=javascript]").count() == 0
        assert "An internal remark." not in page.content()

        page.keyboard.press("/")
        page.keyboard.type("pass TIMEOUT")
        assert page.locator(".entry:visible").count() == 1
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert page.locator("q:visible").count() == 2

        backgrounds = []
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.append(page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor"))
        assert backgrounds == ["rgb(247, 247, 245)", "rgb(20, 23, 26)"]


def test_an_empty_store_still_has_a_page(store):
    assert "No rule is active" in render(contents(store))


def test_a_report_cannot_overwrite_an_instruction_file(clone):
    assert "ends in .html" in clone.run("report", "-o", "AGENTS.md", code=2).stderr


def test_a_long_history_is_folded_without_losing_a_complaint_or_straddling_the_merge():
    months = [Month(month=f"{2016 + n // 12}-{n % 12 + 1:02}", complaints=1, pull_requests=9) for n in range(130)]
    merged_at = records.START + timedelta(days=3)  # 120 months in.
    rates = {"before": rate(120, 1080), "after": rate(10, 90), "verdict": "no clear change"}
    drawn = chart(RuleImpact(id="a", rule_text="", merged_at=merged_at, months=months, **rates))
    assert len(drawn.bars) <= 25
    assert (sum(drawn.bars[: drawn.merged]), sum(drawn.bars[drawn.merged :])) == (120, 10)


@pytest.mark.parametrize("kind", [{"source_type": "note"}, {"quotable": False}])
def test_private_words_reach_the_page_neither_as_a_quote_nor_in_a_rationale(store, kind):
    words = "Our biggest customer hates retries."
    store.proposals.put(records.proposal("Never retry.", items=[records.item(1, words, **kind)], rationale=words))
    assert words not in render(contents(store))
