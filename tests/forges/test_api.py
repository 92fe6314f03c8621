"""Paging, retries, limits and errors, against both forges."""

import re
import time
from datetime import datetime, timedelta
from email.utils import formatdate

import pytest

from review_memory.core.errors import ReviewMemoryError, StoppedPartWay
from review_memory.forges.connect import connect
from review_memory.forges.failures import RateLimited, Unanswered
from tests.support.fake_forge import CUT, TOKEN, Reply


@pytest.fixture
def many(forge):
    return [forge.add_pull().number for _ in range(230)][::-1]


def listed(client):
    return [pull.number for pull in client.pulls.open()]


@pytest.mark.parametrize(
    "answer",
    [
        CUT,
        Reply(500, b""),
        Reply(502, b"<html>"),
        Reply(200, b'[{"num', {"Content-Length": 500}),
        Reply(200, b"<html>"),
        Reply(429, b"Retry later", {"Retry-After": 1}),
        Reply(403, {"message": "You have exceeded a secondary rate limit"}, {"Retry-After": 60}),
    ],
)
def test_a_passing_fault_in_the_middle_loses_and_repeats_no_row(forge, client, many, answer):
    forge.fail(answer, skip=1)

    assert listed(client) == many


def test_pages_shrink_until_the_server_can_answer(forge, client, many):
    forge.largest_page = 25

    assert listed(client) == many


def test_an_empty_page_is_not_the_end(forge, client, many):
    forge.fail(lambda request: Reply(200, [], forge.link(request)), "(pulls|merge_requests)$", skip=1)

    assert listed(client) == many[:100] + many[200:]


def test_endless_empty_pages_end_in_an_error(forge, client):
    forge.fail(lambda request: Reply(200, [], forge.link(request)), times=1000)

    with pytest.raises(Unanswered, match="nothing new"):
        listed(client)


def test_a_renamed_project_is_followed(forge, client, many):
    forge.former_path, forge.path = forge.path, "acme/store"

    assert listed(client) == many


def test_neither_a_link_nor_a_redirect_leads_to_another_server(forge, client, many):
    with type(forge)() as other:

        def linked_away(request):
            reply = forge.answer(request)
            return Reply(200, reply.body, {"Link": reply.headers["Link"].replace(forge.web, other.web)})

        forge.fail(linked_away)
        assert listed(client) == many

        forge.fail(lambda request: Reply(302, {}, {"Location": other.web + request.path}))
        with pytest.raises(ReviewMemoryError, match="was not contacted"):
            listed(client)
    assert other.requests == []


@pytest.mark.parametrize("style", ["own", "date"])
def test_a_long_limit_stops_at_once_and_says_when_to_come_back(forge, client, style):
    by_date = Reply(429, b"", {"Retry-After": formatdate(time.time() + 1800, usegmt=True)})
    forge.fail(forge.rate_limit(1800) if style == "own" else by_date)

    with pytest.raises(StoppedPartWay) as stop:
        listed(client)

    back = datetime.fromisoformat(re.search(r"after (\S+ \S+)", str(stop.value))[1]).astimezone()
    assert abs(back - datetime.now().astimezone() - timedelta(minutes=30)) < timedelta(minutes=5)
    assert len(forge.requests) == 1


def test_a_short_limit_is_waited_out_aloud(forge, client, caplog):
    forge.fail(CUT)
    forge.fail(forge.rate_limit(20))

    listed(client)

    assert [message.partition(" Waiting")[0] for message in caplog.messages] == [
        "127.0.0.1 has reached its rate limit."
    ]


def test_an_unstated_limit_backs_off_on_gitlab_and_stops_on_github(forge, client):
    forge.fail(Reply(429, b"", {"x-ratelimit-remaining": 4000, "x-ratelimit-reset": 1}), times=100)

    with pytest.raises(RateLimited):
        listed(client)

    assert len(forge.requests) == {"github": 1, "gitlab": 4}[forge.kind]


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "Renew the token"), (403, "Give the token"), (404, "can see acme/"), (422, "422")]
)
def test_a_refusal_names_the_fix_and_never_the_token(forge, client, status, advice):
    forge.fail(Reply(status, {"message": f"\x1b[2JNo: {TOKEN}"}))

    with pytest.raises(ReviewMemoryError, match=advice) as refusal:
        listed(client)

    assert not re.search(f"{TOKEN}|\x1b", str(refusal.value))
    assert len(forge.requests) == 1


def test_a_private_project_without_a_token_says_how_to_sign_in(forge, store, monkeypatch):
    monkeypatch.delenv(forge.token_variable)
    forge.private = True

    with pytest.raises(ReviewMemoryError, match=r"if the project is private, set \w+_TOKEN"):
        listed(connect(store.repo))


@pytest.mark.parametrize("body", [{"message": "hello"}, [{"id": 1}], [{"number": "x", "iid": [], "html_url": 3}], None])
def test_an_answer_of_the_wrong_shape_is_an_error_in_words(forge, client, body):
    forge.fail(Reply(200, body))

    with pytest.raises(Unanswered, match="Check that"):
        listed(client)
