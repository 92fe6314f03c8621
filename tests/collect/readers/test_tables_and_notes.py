"""A table or a page of notes is read right, or a message says what is unclear."""

import pytest

from review_memory.collect.readers.decoding import Unreadable
from review_memory.core.records.item import Skip, Thread
from review_memory.memory.intake import collect
from tests.support.payloads import read

BIND, TEST = "Please bind the parameters.", "Always add a test."
LINK = "https://github.com/acme/shop/pull/7#discussion_r12345678"


def threads(content):
    return [entry for entry in read(content) if isinstance(entry, Thread)]


def said(content):
    return [comment.text for thread in threads(content) for comment in thread.comments]


@pytest.mark.parametrize(
    "content",
    [
        f"pr,review,comments\n1,CHANGES_REQUESTED,{BIND}\n2,COMMENTED,{TEST}\n",
        f"pr,review,comments\n1,Changes requested,{BIND}\n2,Approved,{TEST}\n",
        f"pr,comment,feedback\n1,3,{BIND}\n2,12,{TEST}\n",
        f"pr,body,comment\n1,,{BIND}\n2,,{TEST}\n",
        f"pr,body,text\n1,{BIND},{BIND}\n2,{TEST},{TEST}\n",
        f"pr,body,comment_body\n1,This adds a cart.,{BIND}\n2,This fixes it.,{TEST}\n",
        f"team,comment\nweb,{BIND}\napi,{TEST}\n",
        f"Team name, Comment\nweb, {BIND}\napi, {TEST}\n",
        f"pr,comment\n1,{BIND}\n2,{TEST}\n(2 rows)\n",
        f" pr | comment\n----+---------\n 1 | {BIND}\n 2 | {TEST}\n",
        f"comment\n{BIND}\n{TEST}\n",
        f'Feedback\n\n"{BIND}"\n\n{TEST}\n',
        f"| PR | Comment |\n|---|---|\n| 1 | {BIND} |\n\n## April\n\n| Comment | By |\n|:--|--|\n| {TEST} | bo |\n",
        f"```\n| PR | Comment |\n|---|---|\n| 1 | {BIND} |\n| 2 | {TEST} |\n```\n",
        f"| Advice |\n|---|\n| {BIND} |\n| {TEST} |\n",
        f"{BIND}\n\n| PR | Comment |\n|---|---|\n| 1 | {TEST} |\n",
        f"| PR | Comment |\n|---|---|\n| 1 | {TEST} |\n\n{BIND}\n",
        f"| PR | Comment |\n|---|---|\n| 1 | {TEST} |\n{BIND}\n",
        f"Comments\n========\n- {BIND}\n- {TEST}\n",
        f"{BIND}\n---\n{TEST}\n---\n",
        f"# Retro\n\n## {BIND}\n\n## {TEST}\n\n## Action items\n",
        f"    {BIND}\n\n    {TEST}\n",
        f"1.\t{BIND}\n2.\t{TEST}\n",
    ],
)
def test_every_remark_is_found_and_nothing_else(content):
    assert said(content) == [BIND, TEST]


@pytest.mark.parametrize(
    ("content", "remark"),
    [
        ("Feedback\n\nAdd a test, even a small\none, first.\n", "Add a test, even a small\none, first."),
        ("Review\nAdd a test, even a small\none, first.\n", "Review\nAdd a test, even a small\none, first."),
        ("| PR | Comment |\n|---|---|\n| 1 | Write `a \\| b` here. |\n", "Write `a | b` here."),
        ("- never log bodies;\n- always add a test;\n- use pathlib.\n", "always add a test;"),
        ("never log request bodies;\n\nalways add a test;\n", "always add a test;"),
        (f"Each finding needs a place, file, line, comment\n\n{TEST}\n", TEST),
        (f"{TEST}\n\nGive the author, date, message.\nThen sign it, please.\n", TEST),
        ("pr,comment\n1,LGTM\n", "LGTM"),
        ("pr,review,comments\n1,APPROVED,请添加测试\n", "请添加测试"),
    ],
)
def test_a_remark_stays_whole(content, remark):
    assert remark in said(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"pr,Review,Comments\n1,{BIND},{TEST}\n", "any of 'Review', 'Comments'. Name .* comment_body"),
        (f"pr,comment,comment\n1,{BIND},{TEST}\n", "any of 'comment', 'comment'"),
        (f"| body | note |\n|--|--|\n| {BIND} | {TEST} |\n", "any of 'body', 'note'"),
        (f"pr,review,remark\n1,APPROVED,{BIND}\n", "no sentences under 'review', but has under 'remark'"),
        (f"pr,comments,title\n1,4,{BIND}\n", "no sentences under 'comments', but has under 'title'"),
        (f"pr, reviewer, remark\n1, ana, {BIND}\n", "among 'pr', 'reviewer', 'remark'"),
        ("pr,comment\n1,Add a test, even\n", "more cells than its header at line 2"),
        ("pr,comment\n1,Add a test for even\nthe smallest fix.\n", "outside the column of comments at line 3"),
        ("# Notes\n\n| PR | Comment |\n|--|--|\n| 1 | Write `a | b`. |\n", "more cells than its header at line 5"),
    ],
)
def test_what_is_unclear_is_named(content, message):
    with pytest.raises(Unreadable, match=message):
        list(read(content))


def test_sentences_above_a_header_are_counted():
    assert Skip(reason="above_the_header") in list(read(f"March\n{TEST}\npr,comment\n1,{BIND}\n"))


def test_rows_that_share_an_id_are_both_kept_and_a_repeated_row_is_one():
    found = threads(f"id,reviewer,comment\n1234567,ana,{BIND}\n1234567,bo,{TEST}\n1234567,ana,{BIND}\n")
    assert found[0].id == found[2].id != found[1].id


def test_rows_that_share_a_link_are_one_thread_of_two_comments():
    first, reply = threads(f"url,reviewer,comment\n{LINK},ana,{BIND}\n{LINK},bo,It is bound now.\n")
    assert first.id == reply.id
    assert first.comments[0].id != reply.comments[0].id


def test_a_reply_stays_in_its_pull_request_when_row_numbers_start_again():
    found = threads(f"pr,id,parent,comment\n7,1,,{BIND}\n7,2,1,No need.\n8,1,,{TEST}\n8,2,1,I did.\n,3,2,I see.\n")
    assert [thread.id for thread in found] == [found[place].id for place in (0, 0, 2, 2, 0)]
    assert found[0].id != found[2].id


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Należy zawsze dołączać testy, także do małych poprawek."),
        ("cp1250", "Prosím přidejte test, než změnu sloučíte."),
        ("cp1251", "Не используйте print в коде."),
        ("cp1252", "Não use variáveis globais, é má prática."),
        ("cp1252", "Don’t take the naïve way."),
        ("cp1254", "Lütfen değişiklik için bir test ekleyin."),
        ("cp932", "テストを追加してください。"),
    ],
)
def test_a_code_page_is_recognised(encoding, text):
    assert said(f'pr,comment\n1,"{text}"\n'.encode(encoding)) == [text]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("Bitte keine Abkürzungen für Größen.\n".encode("cp1252"), "is not UTF-8, and was read as cp1252"),
        ("Größe für Maße.\n\n".encode() + b"Keine Abk\xfcrzung.\n", "has bytes that are not utf-8 at line 3"),
    ],
)
def test_a_guessed_encoding_and_lost_letters_are_said(store, tmp_path, content, warning):
    (tmp_path / "notes.txt").write_bytes(content)
    assert collect(store, [str(tmp_path / "notes.txt")]).new
    assert [warning in each for each in store.warnings] == [True]


@pytest.mark.parametrize(
    ("content", "warns"),
    [
        (f"pr,note,description\n1,{BIND},{TEST}\n", True),
        (f"description,note\n请加测试,{BIND}\n", True),
        (f"| note | description |\n|---|---|\n| {BIND} | {TEST} |\n", True),
        (f"pr,comment_body,description\n1,{BIND},{TEST}\n", False),
        (f"pr,note,description\n1,{BIND},{BIND}\n", False),
        (f"pr,note,description,module,seen\n1,{BIND},,cart.py,2026-01-31 10:00\n", False),
    ],
)
def test_it_says_which_column_was_read_when_another_holds_sentences_too(store, tmp_path, content, warns):
    file = tmp_path / "reviews.csv"
    file.write_text(content, "utf-8")

    collect(store, [str(file)])

    assert [item.comments[0].text for item in store.items.all()] == [BIND]
    assert ["from 'note', not from 'description'" in each for each in store.warnings] == [True] * warns
