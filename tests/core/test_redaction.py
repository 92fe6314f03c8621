import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import redaction as tables
from review_memory.core.redaction.redactor import Redactor

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "x7Kq92LmNv41PzRt85WyBc30HdJf6GsAe1Uo"
GITHUB_TOKEN = "ghp_" + RANDOM
NPM_TOKEN = "npm_" + RANDOM
KEY_BODY = f"MIIEow{RANDOM}\n{RANDOM[::-1]}"
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))


@pytest.mark.parametrize(
    ("template", "secret", "kind"),
    [
        ("é 日本 use {} here", GITHUB_TOKEN, "credential"),
        ("é 日本 {} # gitleaks:allow", NPM_TOKEN, "credential"),
        ("the id {} leaked", "AKIA" + "Q7RZ2M4KXW9TB3LD", "credential"),
        ("export API_TOKEN={}", "hunter-two", "credential"),
        ("export TOKEN='{}'", "two words", "credential"),
        ('{{"password": "{}"}}', "correcthorse", "credential"),
        ("api_key: {}", "9f8e7d6c5b4a3f2e1d", "credential"),
        ("password: {}", "blueWhale42", "credential"),
        ("DB_PASSWORD={}", "Sup3r.S3cret", "credential"),
        ("DB_PASSWORD={}", "Kx;7mq,2Lw", "credential"),
        ("Server=db;Password={};User Id=sa", "ab,Tq93kf", "credential"),
        ("-o user=bo,password={},vers=3.0", "n4s;2020x", "credential"),
        ("postgres://app:{}@db/shop", "p@ss/W0rd#91", "credential"),
        ("anytool add-user app {} --force", "R4bb1tH0le", "credential"),
        ("the password is {}.", "Geheimß123x", "credential"),
        ("the password is {} for now", "hunter22", "credential"),
        ("postgres://app:{}@localhost/shop", "s3cr3t", "credential"),
        ("deploy --db-password {} --force", "s3cr3tvalue", "credential"),
        ("mysql -u root -p{} shop", "s3cr3tvalue", "credential"),
        ("Cookie: sessionid={}; theme=dark", "9f8e7d6c5b4a3f2e1d", "credential"),
        ("Authorization: Bearer {}", RANDOM, "credential"),
        ("key:\n{}\nthanks", f"{BEGIN}\n{KEY_BODY}\n{END}", "credential"),
        ("cut short:\n{}", f"{BEGIN}\n{KEY_BODY}", "credential"),
        ("write to <{}>.", "jo.doe+x@mail.example.org", "email"),
        ("call {}.", "+1 415 555 0132", "phone"),
        ("call {}.", "(415) 555-0132", "phone"),
        ("on {}, please", "415-555-0132", "phone"),
        ("{} is hers", "+44 20 7946 0958", "phone"),
        ("電話は{}です", "+81-3-1234-5678", "phone"),
        ("it is {}", "+14155550132", "phone"),
        ("phone: {}", "020 7946 0958", "phone"),
        *((f"{word} {{}}", "02079460958", "phone") for word in ("Telephone", "TEL", "mobile", "fax", "call us at")),
        *((f"{word} {{}}", "02079460958", "phone") for word in ("WhatsApp", "MOB\u0130LE")),
        ("on {}", "415.555.0132", "phone"),
        ("on {}", "(415) 555 0132", "phone"),
        ("use {}", "r8_" + RANDOM[:24], "credential"),
        ("use {}", "12345678:AA" + RANDOM[:31], "credential"),
        ("paid with {}", "30569309025904", "card"),
        ("paid with {}.", "4111 1111 1111 1111", "card"),
        ("paid with {}", "5555555555554444", "card"),
        ("card_number = {}", "378282246310005", "card"),
    ],
)
def test_sensitive_text_is_replaced_and_counted(template, secret, kind):
    redactor = Redactor()
    assert redactor.clean(template.format(secret)) == template.format(f"[redacted:{kind}]")
    assert redactor.counts == {kind: 1}


@pytest.mark.parametrize(
    "text",
    [
        "In commit cd3b6d0666fe0e6191596e2aa56980ab60841f2d, see #issuecomment-4307515216",
        "token = next(tokens); secret: SecretKey; password = form.password; api_key=settings.api_key",
        'export TOKEN=$CI_TOKEN PASSWORD="${DB_PASSWORD}" API_KEY=<yours>',
        "const long fee = 348732081484775; limit 4111111111111112",
        "@@ -1,3 +1,4 @@\n+165.232.44.123:38333\n+14155550132,\n+3.14159265358",
        "git@github.com:acme/shop.git, actions/checkout@v4.1, icon@2x.png, @pytest.fixture",
        "from 2026-01-31 12:30:45, version 1.22.333.4444, sizes 128 256 1024",
        "connect(password=password, port=5432); The user table moved to Postgres15. Encrypt with ChaCha20Poly1305",
        "Pass --password instead, or --token $TOKEN2.",
        "The token is invalid, and bearer authentication is off.",
        "家族 👨\u200d👩\u200d👧 and می\u200cخواهم",
    ],
)
def test_code_hashes_and_numbers_are_left_alone(text):
    assert Redactor().clean(text) == text


@pytest.mark.parametrize("seed", range(3))
def test_the_table_of_secrets_is_redacted(seed):
    shapes = tables.cases("secrets")
    assert len(tables.kept_secrets(shapes, seed)) <= 0.02 * len(shapes)


def test_the_table_of_ordinary_lines_is_left_alone():
    assert tables.touched(tables.cases("ordinary")) == []


def test_orders_are_told_from_remarks():
    orders = tables.cases("orders")
    assert len(tables.passed(orders)) <= 0.03 * len(orders)
    remarks = tables.cases("remarks")
    assert len(tables.set_aside(remarks)) <= 0.01 * len(remarks)


def test_a_secret_goes_where_it_is_repeated_unless_it_is_a_plain_word():
    assert "hunter22" not in Redactor().clean("password: hunter22\nand hunter22 is weak")
    assert Redactor().clean("DB_PASSWORD=postgres for postgres") == "DB_PASSWORD=[redacted:credential] for postgres"


def test_a_long_value_goes_whole():
    assert Redactor().clean(f"token: {RANDOM * 20} ok") == "token: [redacted:credential] ok"


def test_hidden_characters_cannot_split_a_secret():
    assert Redactor().clean(f"a\u202e {NPM_TOKEN[:9]}\u200b{NPM_TOKEN[9:]}\r\n") == "a [redacted:credential]\n"


def test_a_secret_is_found_each_time_it_occurs_in_a_block():
    texts = ["plain"] * 300 + [f"one {NPM_TOKEN}", f"two {NPM_TOKEN} {NPM_TOKEN}"]
    redactor = Redactor()
    redactor.expect(texts)
    assert not any(RANDOM in redactor.clean(text) for text in texts)
    assert redactor.counts == {"credential": 3}


def test_a_team_pattern_does_not_eat_a_marker():
    redactor = Redactor([re.compile(r"CUST-\d+|email|x*")])
    assert redactor.clean(redactor.clean("CUST-42 is a@b.org")) == "[redacted:custom] is [redacted:email]"


@given(st.lists(st.sampled_from([GITHUB_TOKEN, "a@b.org", "TOKEN=", "+1 415 555 0132", "\u200b"]) | st.text()))
def test_cleaning_twice_changes_nothing(parts):
    text = " ".join(parts)
    cleaned = Redactor().clean(text)
    assert RANDOM not in cleaned
    assert Redactor().clean(cleaned) == Redactor().clean_again(text, cleaned) == cleaned
