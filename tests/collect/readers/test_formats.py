import base64
from itertools import permutations

import pytest

from review_memory.collect.ingest import Collected, ingest
from review_memory.collect.readers.decoding import Unreadable
from review_memory.core.records.item import Skip
from review_memory.memory.intake import collect
from tests.support.payloads import comment, only_item, read, take
from tests.support.records import PROJECT

URL = f"https://{PROJECT}/pull/7"


def summary(store):
    """Each thread's path, line, resolution and turns."""
    return sorted(
        (
            (item.path, item.line, item.resolved, [(c.author, c.text) for c in item.comments])
            for item in store.items.all()
        ),
        key=str,
    )


def graphql(*threads):
    return {"data": {"repository": {"pullRequest": {"reviewThreads": {"nodes": list(threads)}}}}}


@pytest.mark.parametrize(
    "route",
    [
        {"action": "created", "comment": comment(1), "repository": {}},
        graphql(
            {"isResolved": None, "comments": {"nodes": [{"url": f"{URL}#discussion_r1", "body": comment()["body"]}]}}
        ),
        graphql({"path": "x", "comments": {"edges": [{"node": {"databaseId": 1, "body": comment()["body"]}}]}}),
        f"Comment,Link\n{comment()['body']},{URL}#discussion_r1\n",
    ],
    ids=["webhook", "graphql link", "graphql id", "csv"],
)
def test_the_same_comment_by_two_routes_is_one_item(store, route):
    take(store, comment(1))
    assert ingest(store, read(route)).new == 0
    assert len(only_item(store).comments) == 1


@pytest.mark.parametrize(
    "node_id",
    [
        "PRR_" + base64.urlsafe_b64encode(b"\x93\x00\xce\x00\x01\x00\x00\xcd\x01\x2c").decode().rstrip("="),
        base64.b64encode(b"017:PullRequestReview300").decode(),
    ],
)
def test_a_review_from_gh_is_the_review_from_rest(store, node_id):
    take(store, {"id": 300, "user": None, "body": "Add tests.", "state": "COMMENTED", "html_url": URL})
    take(store, {"reviews": [{"id": node_id, "author": {"login": "ana"}, "body": "Add tests."}]})
    assert summary(store) == [(None, None, None, [("ana", "Add tests.")])]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_thread_without_ids_joins_its_twin(store, order):
    bare = {"isResolved": True, "path": "shop/cart.py", "comments": {"nodes": [{"body": comment()["body"]}]}}
    exports = [comment(1), graphql(bare)]
    for index in order:
        take(store, exports[index])
    assert summary(store) == [("shop/cart.py", 3, True, [("ana", comment()["body"])])]
    assert take(store, *exports) == Collected(unchanged=1)


def test_gitlab_drops_system_notes_and_keeps_internal_ones_private(store):
    note = {"author": {"username": "ana"}, "noteable_type": "MergeRequest", "noteable_iid": 4}
    inline = {"position": {"new_path": "a.rb", "new_line": 9}, "resolvable": True, "resolved": True}
    notes = [note | inline | {"id": 1, "body": "Freeze it."}, note | {"id": 2, "body": "Why?", "internal": True}]
    system = note | {"id": 3, "body": "added 1 commit", "system": True}
    assert take(store, {"id": "a", "notes": notes}, {"id": "b", "notes": [system]}).skipped == {"system": 1}
    assert summary(store) == [("a.rb", 9, True, [("ana", "Freeze it."), ("ana", "Why?")])]
    assert (only_item(store).quotable, only_item(store).occasion) == (False, f"{PROJECT}#4")


def gitlab_note(number, text, **fields):
    note = {"id": number, "body": text, "author": {"username": f"p{number}"}, "position": {"new_path": "a.rb"}}
    return note | {"noteable_type": "MergeRequest", "noteable_iid": 4, "created_at": f"2026-01-{number:02}"} | fields


def gitlab_hook(number, text):
    note = gitlab_note(number, None, note=text, discussion_id="d1")
    return {"object_kind": "note", "user": note["author"], "object_attributes": note, "merge_request": {"iid": 4}}


SAID = {9: "Freeze it.", 10: "Why is that?", 11: "Done."}
WHOLE = {"id": "d1", "notes": [gitlab_note(*each) for each in SAID.items()]}


@pytest.mark.parametrize("one_file", [True, False])
@pytest.mark.parametrize(
    "parts",
    [
        *permutations(gitlab_hook(*each) for each in SAID.items()),
        [gitlab_note(*each, discussion_id="d1") for each in SAID.items()],
        [gitlab_note(10, SAID[10]), WHOLE],
        [WHOLE, gitlab_note(10, SAID[10])],
    ],
)
def test_gitlabs_lone_notes_join_their_thread_in_any_order(store, parts, one_file):
    for file in [parts] if one_file else [[part] for part in parts]:
        take(store, *file)
    assert [comment.text for comment in only_item(store).comments] == list(SAID.values())
    again = take(store, WHOLE, *parts)
    assert (again.new, again.updated, again.unchanged) == (0, 0, 1)


def gerrit(number, text, **fields):
    said = {"id": f"c{number}", "message": text, "updated": f"2026-01-01 10:0{number}:00.000000000"}
    return said | {"author": {"name": f"p{number}"}} | fields


def bitbucket(number, text, **fields):
    said = {"id": number, "content": {"raw": text}, "created_on": f"2026-01-01T10:0{number}:00+00:00"}
    return said | {"user": {"nickname": f"p{number}"}} | fields


def data_center(number, text, *replies):
    return {"id": number, "text": text, "author": {"name": f"p{number}"}, "createdDate": 10**12 + number} | {
        "comments": replies,
        "threadResolved": True,
    }


def azure(number, text):
    return {"id": number, "content": text, "author": {"displayName": f"p{number}"}, "commentType": "text"}


def gitea(number, text, resolver=None):
    said = {
        "id": number,
        "body": text,
        "user": {"username": f"p{number}"},
        "created_at": f"2026-01-0{number}T00:00:00Z",
    }
    return said | {"path": "a.go", "position": 5, "resolver": resolver}


@pytest.mark.parametrize(
    "export",
    [
        {
            "a.go": [
                gerrit(3, "C", in_reply_to="c2", unresolved=False),
                gerrit(1, "A", line=5),
                gerrit(2, "B", in_reply_to="c1"),
            ]
        },
        {
            "values": [
                bitbucket(3, "C", parent={"id": 2}),
                bitbucket(2, "B", parent={"id": 1}),
                bitbucket(1, "A", inline={"path": "a.go", "to": 5}, resolution={}),
            ]
        },
        {
            "action": "COMMENTED",
            "createdDate": 1,
            "comment": data_center(1, "A", data_center(2, "B", data_center(3, "C"))),
            "commentAnchor": {"path": "a.go", "line": 5},
        },
        {
            "id": 9,
            "publishedDate": "2026-01-01T00:00:00Z",
            "status": "fixed",
            "threadContext": {"filePath": "/a.go", "rightFileStart": {"line": 5}},
            "comments": [azure(1, "A"), azure(2, "B"), azure(3, "C")],
        },
        [gitea(2, "B"), gitea(1, "A", resolver={"id": 1}), gitea(3, "C")],
    ],
    ids=["gerrit", "bitbucket cloud", "bitbucket data center", "azure", "gitea"],
)
def test_replies_to_replies_make_one_thread(store, export):
    take(store, export)
    assert summary(store) == [("a.go", 5, True, [("p1", "A"), ("p2", "B"), ("p3", "C")])]


def test_an_export_that_names_no_pull_request_is_one_occasion():
    first = {thread.occasion for thread in read({"a.go": [gerrit(1, "A"), gerrit(2, "B")]})}
    grown = {thread.occasion for thread in read({"0.go": [gerrit(3, "C")], "a.go": [gerrit(1, "A")]})}
    other = {thread.occasion for thread in read({"a.go": [gerrit(4, "D")]})}
    assert len(first) == 1
    assert first == grown != other


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
def test_a_table_is_read_under_a_title_with_any_separator(store, separator):
    rows = [
        "Reviews, March",
        "",
        "ID~In reply to~PR~Reviewer~File~Line~Comment",
        '1~~#7~ana~shop\\cart.py~3.0~"Use ""pathlib"",\r\nplease."',
        "~~~~~~",
        "2~1~7~bo~~~Done.",
    ]
    ingest(store, read("\r\n".join(rows).replace("~", separator)))
    assert summary(store) == [("shop/cart.py", 3, None, [("ana", 'Use "pathlib",\nplease.'), ("bo", "Done.")])]
    assert only_item(store).occasion == f"{PROJECT}#7"


@pytest.mark.parametrize(
    ("number", "date"),
    [("1207", "31/01/2026 9:30"), ("1,207", "1/31/26 9:30 AM"), ("1.207E+3", "Jan 31, 2026"), ("1 207", "46053")],
)
def test_a_spreadsheets_numbers_and_dates_are_understood(number, date):
    (thread,) = read(f"pr;date;comment\n{number};{date};Use pathlib.\n")
    assert (thread.occasion, f"{thread.comments[0].created_at:%Y-%m-%d}") == (f"{PROJECT}#1207", "2026-01-31")


def test_row_numbers_of_two_tables_do_not_collide(store):
    for text in ("Use pathlib.", "Add a test."):
        assert ingest(store, read(f"id,comment\n1,{text}\n")).new == 1


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('2026-01-01,"cut', "cut short"),
        ("2026-01-01,a, b", "more cells"),
        ("01/02/2026,Text", "01/02/2026.* is unclear"),
    ],
)
def test_a_bad_row_is_named_and_the_others_are_kept(store, row, cause):
    with pytest.raises(Unreadable, match=cause):
        ingest(store, read(f"date,comment\n2026-01-01,Use pathlib.\n{row}\n"))
    assert "reviewer: Use pathlib." in [item.raw_text for item in store.items.all()]


@pytest.mark.parametrize("bullet", ["• ", "•\t", "-\xa0"])
def test_a_list_pasted_from_a_page_is_a_list(bullet):
    notes = read(f"{bullet}Use pathlib.\n{bullet}Add tests.\n")
    assert [note.comments[0].text for note in notes] == ["Use pathlib.", "Add tests."]


def test_sentences_on_lines_of_their_own_are_notes_and_a_wrapped_paragraph_is_one():
    assert len(list(read("Use pathlib.\nAdd tests.\nKeep money in cents.\n"))) == 3
    assert len(list(read("Use pathlib.\nAdd tests and keep\nmoney in cents.\n"))) == 1


def test_comments_that_jq_trimmed_are_the_same_items_as_the_whole_payloads(store):
    whole = [comment(10_000_001), comment(10_000_002, "Why?", by="bo", reply_to=10_000_001)]
    kept = ("body", "path", "html_url", "in_reply_to_id", "user")
    take(store, *({name: each.get(name) for name in kept} for each in whole), {"path": "/login", "body": "a=1"})
    assert summary(store) == [("shop/cart.py", None, None, [("ana", "Please use pathlib here."), ("bo", "Why?")])]
    assert take(store, *whole).new == 0


@pytest.mark.parametrize("text", ["gh: Not Found (HTTP 404)", "Retry later\n", "502 Bad Gateway"])
def test_an_error_saved_as_plain_text_is_no_note(text):
    with pytest.raises(Unreadable, match="API error"):
        list(read(text))


def test_each_paragraph_or_list_item_of_notes_is_one_note():
    text = (
        f"---\ntitle: Retro\n---\n# {URL}\n\n- Use pathlib.\n  - Always.\n- [ ] Add tests.\n\n"
        "## Other\n\nLog like this:\n\n```\nlog(x);\n\ny();\n```\n\n1. Our rule. <!-- rule:ab12 -->\n"
    )
    *notes, rule = read(text)
    assert [note.comments[0].text for note in notes] == [
        "Use pathlib.\n  - Always.",
        "Add tests.",
        "Log like this:\n\n```\nlog(x);\n\ny();\n```",
    ]
    assert [note.occasion == f"{PROJECT}#7" for note in notes] == [True, True, False]
    assert rule == Skip(reason="own_output")


def test_every_real_export_is_read_and_a_second_run_changes_nothing(store, corpus):
    first = collect(store, [str(corpus / "exports")])
    assert not store.warnings
    assert not {"unrecognised", "damaged"} & first.skipped.keys()
    assert collect(store, [str(corpus / "exports")]) == Collected(unchanged=first.new, skipped=first.skipped)
    opening = {(item.path, item.comments[0].author, item.comments[0].text[:14]) for item in store.items.all()}
    assert opening >= {
        ("playingfield.iml", "forrert", "is this really"),
        ("open.txt", "bob", "fix this"),
        ("README.md", "sytses", "check spelling"),
        ("Dangerfile", "pbendersky", "Comment with p"),
        (None, "brian.jacobson", "Lovely comment"),
        (None, "Jamal Hartnett", "This is my com"),
        (None, "shehabgamin", "Second round o"),
    }
    # One pull request, as GraphQL without ids and twice as REST.
    assert store.index.count("items WHERE repository = 'github.com/azure/c-util'") == 36
    assert not [item for item in store.items.all() if item.comments[0].id.startswith("text-")]
