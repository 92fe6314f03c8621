"""What each verdict of `impact` means, in the same words in the terminal and in the report."""

from review_memory.rules.impact import Trend

VERDICTS: dict[Trend, str] = {
    "too early": "too early to tell",
    "no baseline": "no baseline, as no labelled review asked for it before",
    "fewer": "fewer complaints than before",
    "more": "more complaints than before",
    "no clear change": "no clear change",
}
