"""Whose comments count as evidence."""

import re
from collections.abc import Collection

from review_memory.domain.item import FROM_PULLS, OWN_MARKER, Comment, Skip, Thread

# The whole comment must be one of these. Any other word, in any language, sends it on to the labeller.
_AGREEMENT = (
    r"done|fixed|addressed|agreed?|(?:good|nice|great) (?:catch|point|find)|will (?:do|fix)|you(?:'re| are) right"
    r"|confirmed|indeed|yes|yep|\+1|:\+1:|👍|✅"
)
_COURTESY = (
    r"lgtm|sgtm|looks good(?: to me)?|(?:ut|t)?ack|ok(?:ay)?|thanks?(?: you)?|thx|ty|nice|great|approved|ship it"
)
_BARE = re.compile(
    rf"(?i)(?:[\s.,!]*+(?:{_AGREEMENT}|{_COURTESY}|[🎉🚀🙏👌❤\ufe0f🏻-🏿])(?: (?:in )?[0-9a-f]{{7,40}})?)+[\s.,!]*"
)
_AGREES = re.compile(rf"(?i)\s*(?:@\S+\s+)?(?:thanks?(?: you)?\W+)?(?:this is an? )?(?:{_AGREEMENT})(?!\w)")
_RESERVATION = re.compile(r"(?i)\b(?:but|however|not|no|though)\b|n't|\?")
_REVIEWS = (*FROM_PULLS, "note")


def bot_name(login: str) -> str:
    return login.casefold().removesuffix("[bot]")


def is_acknowledgement(text: str) -> bool:
    return len(text) < 100 and bool(_BARE.fullmatch(text))


def evidence_in(thread: Thread, allowed_bots: Collection[str]) -> tuple[Comment, ...] | Skip:
    """The comments to keep, or why the thread teaches nothing. `allowed_bots` are `bot_name`s."""
    if not any(comment.text.strip() for comment in thread.comments):
        return Skip(reason="empty")
    if OWN_MARKER in thread.comments[0].text:
        return Skip(reason="own_output")
    comments = [_admitted(comment, allowed_bots) for comment in thread.comments if OWN_MARKER not in comment.text]
    people = [comment for comment in comments if not comment.bot]
    if comments[0].bot and (maintainers := [each for each in people if each.authority == "maintainer"]):
        if confirming := next((each for each in maintainers if _confirms(each.text)), None):
            adopted = {"author": confirming.author, "authority": "maintainer", "role": "reviewer", "bot": False}
            return (comments[0].model_copy(update=adopted), *people)
        if not all(is_acknowledgement(each.text) for each in maintainers):
            return (comments[0], *people)  # The reply makes no sense without the finding, which stays the bot's.
    if not people or (thread.source_type in _REVIEWS and all(is_acknowledgement(each.text) for each in people)):
        return Skip(reason="bot" if comments[0].bot else "acknowledgement")
    return tuple(people)


def _admitted(comment: Comment, allowed_bots: Collection[str]) -> Comment:
    if comment.bot and bot_name(comment.author or "") in allowed_bots:
        return comment.model_copy(update={"bot": False})
    return comment


def _confirms(text: str) -> bool:
    return bool(_AGREES.match(text)) and not _RESERVATION.search(text)
