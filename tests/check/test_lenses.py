"""Lenses, served context and budgets, with a scripted model that finds a bug on each line that says BUG."""

import json

import pytest
from mcp import Client

from benchmarks import review as benchmark
from review_memory.check.context import function_around
from review_memory.check.run import runs
from review_memory.core.errors import UsageError
from review_memory.core.text import estimate_tokens
from review_memory.mcp_server.server import build_server
from tests.support.checking import MODEL, added, places, reviewed
from tests.support.model import engines_answered_by
from tests.support.rules import admit

ALL = ("--lenses", "all", *MODEL)
SECRET = "ghp_" + "a1B2c3D4" * 5
STEPS = "".join(f"    step({number})\n" for number in range(8))
FUNCTION = f"def total(cart):\n    if not cart:\n        return 0\n{STEPS}"


def bug(hunk, quote, **fields):
    entry = {"lens": "correctness", "severity": "high", "reason": f"Wrong: {quote.strip()}", "fix": "Correct it."}
    return {"hunk": hunk["id"], "quote": quote, **entry, **fields}


class Reviewer:
    """`first` and `second` take a hunk and return its part of the answer."""

    def __init__(self):
        self.packets = []
        self.first = self.second = self.finds

    @staticmethod
    def finds(hunk, **fields):
        rows = [row[1:] for row in hunk["text"].split("\n") if row.startswith("+") and "BUG" in row]
        return {"findings": [bug(hunk, row, **fields) for row in rows]} if rows else {"clean": [hunk["id"]]}

    def __call__(self, request):
        return self.answer(request.packet)

    def answer(self, packet):
        self.packets.append(packet)
        if "lenses" not in packet:
            return reviewed(packet)
        answers = {"packet": packet["packet"], "summary": "It sums a cart."}
        for hunk in packet["hunks"]:
            for name, entries in (self.second if "suspects" in hunk else self.first)(hunk).items():
                answers.setdefault(name, []).extend(entries)
        return answers

    @property
    def hunks(self):
        return [hunk for packet in self.packets for hunk in packet["hunks"]]


@pytest.fixture
def reviewer(monkeypatch):
    script = Reviewer()
    with engines_answered_by(script, monkeypatch) as model:
        script.requests = model.requests
        yield script


@pytest.fixture
def buggy(clone):
    clone.commit({"cart.py": FUNCTION})
    clone.write({"cart.py": FUNCTION + "    return price(cart) / BUG\n"})


def asking(**need):
    return lambda hunk: Reviewer.finds(hunk) if "context" in hunk else {"need": [{"hunk": hunk["id"], **need}]}


@pytest.mark.parametrize("path", ["cart.py", "auth.py"])
def test_ten_lines_with_all_lenses_and_five_rules_take_four_calls_and_a_rerun_none(clone, store, check, reviewer, path):
    for name in ("print", "eval", "exec", "input", "breakpoint"):
        admit(store, f"In the shop's code, use the helpers of the support package and never `{name}(`.")
    clone.commit({path: FUNCTION})
    rows = ["print(cart)", "count = len(cart) - BUG", *(f"amount_{n} = cart[{n}].price * count" for n in range(8))]
    clone.write({path: FUNCTION + "".join(f"    {row}\n" for row in rows)})

    assert check(*ALL, "--dry-run")["calls"] == 2
    result = check(*ALL, code=1)

    assert [(each["lens"], bool(each["rule"])) for each in result["findings"]] == [
        ("rules", True),
        ("correctness", False),
    ]
    assert result["usage"]["calls"] == len(reviewer.requests) == 4
    sent = sum(estimate_tokens(request.system + request.prompt) for request in reviewer.requests)
    assert sent + result["usage"]["output_tokens"] < 10_000
    assert result["summary"] == "It sums a cart."
    assert [hunk["path"] for hunk in reviewer.hunks if "focus" in hunk] == ["auth.py"] * (path == "auth.py")
    assert check(*ALL, code=1)["findings"] == result["findings"]
    assert len(reviewer.requests) == 4
    assert [run.usage.calls for run in runs(store).all()] == [4]


def test_lenses_are_off_until_asked_for_and_a_wrong_name_is_explained(clone, buggy, check, reviewer):
    assert "--lenses all" in " ".join(check(*MODEL)["notes"])
    assert not reviewer.packets
    with pytest.raises(UsageError, match="no lens 'speed'"):
        check("--lenses", "speed")
    clone.commit({".agent-memory/config.toml": '[check]\nlenses = ["design", "correctness"]\n'})
    clone.write({"new.py": "BUG\n"})
    assert check(*MODEL, code=1)["lenses"] == ["correctness", "design"]
    assert check("--lenses", "none", *MODEL)["findings"] == []


def test_fail_on_decides_the_exit_code_and_hides_nothing(buggy, check, reviewer):
    reviewer.first = lambda hunk: reviewer.finds(hunk, severity="medium", suggestion="return price(cart)")
    finding = check(*ALL)["findings"][0]
    assert (finding["severity"], finding["suggestion"]) == ("medium", "    return price(cart)")
    check(*ALL, "--fail-on", "medium", code=1)


@pytest.mark.parametrize(
    ("second", "code", "verified"),
    [
        (lambda name: {"clean": [name], "refuted": [{"hunk": name, "quote": "if not cart:"}]}, 0, []),
        (lambda name: {"refuted": [{"hunk": name, "quote": "if invented:"}]}, 3, [False]),
        (lambda name: {"refuted": [{"hunk": name, "quote": "[the hunk]"}]}, 3, [False]),
        (
            lambda name: {
                "findings": [bug({"id": name}, "return price(cart) / BUG")],
                "refuted": [{"hunk": name, "suspect": 1, "quote": "if not cart:"}],
            },
            3,
            [False],
        ),
        (lambda name: {"clean": [name]}, 3, [False]),
        (lambda name: {"need": [{"hunk": name, "symbol": "price"}]}, 3, [False]),
    ],
)
def test_only_code_that_was_shown_refutes(buggy, check, reviewer, second, code, verified):
    reviewer.second = lambda hunk: second(hunk["id"])
    assert [each["verified"] for each in check(*ALL, code=code)["findings"]] == verified
    assert reviewer.hunks[1]["context"].startswith("def total(cart):")


def test_saying_that_code_could_not_be_served_refutes_nothing(buggy, check, reviewer):
    reviewer.first = asking(symbol="price")
    reviewer.second = lambda hunk: {"refuted": [{"hunk": hunk["id"], "quote": "price could not be served."}]}
    assert [each["verified"] for each in check(*ALL, code=3)["findings"]] == [False]


@pytest.mark.parametrize("lenses", ["all", "none"])
def test_one_quote_does_not_refute_another_suspect_that_waits_for_code(clone, rule, check, lenses):
    clone.write({"cart.py": "ready = True\nprint(BUG)\nprint(BUG + 1)\n"})
    script = Reviewer()
    result = check("--lenses", lenses, "--engine", "agent")
    while result["packet"]:
        hunk = result["hunks"][0]
        answers = script.answer(result)
        if "suspects" in hunk:
            lists = {"refuted": {"quote": "ready = True"}, "need": {"symbol": "BUG"}}
            answers = {"packet": result["packet"]} | {key: [each | {"hunk": hunk["id"]}] for key, each in lists.items()}
        is_last = "suspects" in hunk and (lenses == "none" or ("lenses" in result and "context" in hunk))
        result = check("--answers", "-", stdin=json.dumps(answers), code=3 * is_last)
    assert [each["verified"] for each in result["raised"]] == [False] * (4 if lenses == "all" else 2)


def test_the_middle_of_a_long_key_is_served_redacted(clone, check, reviewer):
    row = "the quick brown fox jumps over a lazy dog".replace(" ", "")
    kind = "PGP PRIVATE KEY BLOCK"
    clone.commit({"key.asc": "\n".join([f"-----BEGIN {kind}-----", *[row] * 150, f"-----END {kind}-----"])})
    clone.write({"a.py": "x = 1\n"})
    reviewer.first = asking(path="key.asc", line=140)
    check(*ALL)
    assert set(reviewer.hunks[1]["context"].split("\n")) == {"key.asc:", "[redacted:credential]"}


def test_a_conflict_marker_in_a_lock_file_is_reported_though_no_model_reads_it(clone, check, reviewer):
    clone.write({"uv.lock": "a\n<<<<<<< ours\nb\n=======\nc\n>>>>>>> theirs\n"})
    result = check(*ALL, code=1)
    assert (places(result), reviewer.packets) == ([("uv.lock", 2)], [])
    assert result["signals"][0] == {"name": "secrets", "status": "pass", "detail": "generated files aside"}


@pytest.mark.anyio
async def test_the_tool_says_how_a_pull_request_ended(clone, github):
    github.add_pull(files={"cart.py": added("x = BUG")})
    script = Reviewer()
    async with Client(build_server(clone.root)) as client:
        result = (await client.call_tool("check", {"pr": 1, "lenses": "correctness"})).structured_content
        while result["packet"]:
            result = (await client.call_tool("check", {"answers": script.answer(result)})).structured_content
    assert (result["final"], result["quality"]["ending"]) == ("changes_requested", "complete")


def test_a_definition_is_served_redacted_and_only_a_change_to_it_asks_again(clone, check, reviewer):
    clone.commit({"prices.py": f"def price(cart):\n    return get('{SECRET}')\n\n\ndef other():\n    pass\n"})
    clone.git("branch", "start")
    clone.commit({"cart.py": "total = price(cart)\n"}, "Sum the cart")
    reviewer.first = asking(symbol="price")

    check(*ALL, "--base", "start")

    assert reviewer.packets[0]["change"]["commits"] == ["Sum the cart"]
    assert "return get('[redacted:credential]')" in reviewer.hunks[1]["context"]
    assert "other" not in reviewer.hunks[1]["context"]
    reviewer.packets.clear()
    clone.commit({"notes.md": "Words.\n"}, "Add notes")
    reviewer.first = reviewer.finds
    check(*ALL, "--base", "start")
    assert [hunk["path"] for hunk in reviewer.hunks] == ["notes.md"]
    clone.commit({"prices.py": "def price(cart):\n    return 1\n"})
    check(*ALL, "--base", "start")
    assert [hunk["path"] for hunk in reviewer.hunks if hunk["path"] != "prices.py"] == ["notes.md", "cart.py"]


@pytest.mark.parametrize("staged", [(), ("--staged",)])
def test_ignored_linked_and_outside_files_are_never_served(clone, check, reviewer, staged):
    outside = clone.root.parent / "outside.txt"
    outside.write_text("hidden = 1\n")
    (clone.root / "link.txt").symlink_to(outside)
    clone.commit({"tracked.cfg": "hidden = 2\n"})
    clone.commit({".gitignore": "*.cfg\n"})
    clone.write({"local.cfg": "hidden = 3\n"})
    paths = ["link.txt", "../outside.txt", str(outside), "local.cfg", "tracked.cfg", ".git/HEAD"]
    needs = [*({"path": path} for path in paths), {"symbol": "hidden"}]
    clone.write({f"f{number}.py": "x = 1\n" for number in range(len(needs))})
    clone.git("add", "-A")
    reviewer.first = lambda hunk: asking(**needs[int(hunk["path"][1])])(hunk)

    check(*ALL, *staged)

    served = [hunk["context"] for hunk in reviewer.hunks if "context" in hunk]
    assert served == [f"{name} could not be served." for name in [*paths, "hidden"]]


def test_a_rule_can_ask_for_code_and_what_cannot_be_served_refutes_nothing(clone, rule, check):
    clone.write({"cart.py": "print(1)\n"})
    packet = check("--engine", "agent")
    name = packet["hunks"][0]["id"]

    def answer(answers, code=0):
        return check("--answers", "-", stdin=json.dumps(answers), code=code)

    packet = answer({"packet": packet["packet"], "need": [{"hunk": name, "path": "gone.py"}]})
    packet = answer(reviewed(packet))
    result = answer({"packet": packet["packet"], "clean": [name]}, code=3)
    assert "gone.py" in result["findings"][0]["unverified"]


def test_the_calling_agent_answers_lens_packets_too(buggy, check):
    script = Reviewer()
    result = check("--lenses", "all", "--engine", "agent")
    for code in (0, 1):
        result = check("--answers", "-", stdin=json.dumps(script.answer(result)), code=code)
    assert places(result) == [("cart.py", 12)]


def test_one_cause_is_one_finding_and_a_rule_outranks_taste(clone, rule, check, reviewer):
    clone.write({"a.py": "print(1)\nx = 1\ny = 2\n"})

    def finds(hunk):
        same = {"reason": "The unit is wrong."}
        entries = [bug(hunk, "print(1)", lens="design"), bug(hunk, "x = 1", **same), bug(hunk, "y = 2", **same)]
        return {"findings": [*entries, bug(hunk, "x = 1", lens="performance", severity="nit")]}

    reviewer.first = reviewer.second = finds
    result = check(*ALL, code=1)
    assert [(each["lens"], len(each["also"])) for each in result["findings"]] == [("rules", 1), ("correctness", 2)]
    assert len(result["raised"]) == 5
    assert reviewer.packets[-1]["team_rules"]


def test_code_reports_secrets_and_conflict_markers_with_no_model(clone, check):
    clone.write({"a.py": f"<<<<<<< ours\nkey = '{SECRET}'\n=======\n>>>>>>> theirs\n", "b.md": "Title\n=======\n"})
    result = check("--lenses", "all", "--engine", "offline", code=3)
    assert places(result) == [("a.py", 1), ("a.py", 2)]
    assert [each["status"] for each in result["signals"]] == ["fail", "fail", "unavailable"]
    assert SECRET not in json.dumps(result)


def test_risk_goes_first_gets_a_further_pass_and_tests_follow_their_source(clone, check, reviewer):
    clone.commit({"tests/test_b.py": "x = 0\n"})
    clone.write(dict.fromkeys(("README.md", "a.py", "b.py", "c.py", "z/auth.py", "tests/test_a.py"), "x = 1\n"))

    check(*ALL, "--second-engine", "openai:strong")

    models = [request.body["model"] for request in reviewer.requests]
    assert models == ["strong", "scripted", "strong"]
    assert [(hunk["path"], hunk.get("tests")) for hunk in reviewer.packets[1]["hunks"]] == [
        ("a.py", "changed: tests/test_a.py"),
        ("tests/test_a.py", None),
        ("b.py", "not changed: tests/test_b.py"),
        ("c.py", "no file of a matching name"),
        ("README.md", None),
    ]
    assert [hunk["path"] for hunk in reviewer.hunks if "focus" in hunk] == ["z/auth.py"]


def test_a_short_budget_still_verifies_and_a_rerun_goes_on(clone, check, reviewer):
    clone.commit({".agent-memory/config.toml": "[check]\npack_tokens = 1000\n"})
    clone.write({f"f{number}.py": f"x = {'BUG' * (number == 0)}1\n" for number in range(4)})

    result = check(*ALL, "--max-calls", 3, code=3)

    assert [each["verified"] for each in result["findings"]] == [True]
    assert (result["usage"]["calls"], result["coverage"]["unavailable"]) == (3, 2)
    assert check(*ALL, "--max-calls", 2, code=1)["usage"]["calls"] == 2


def test_the_settings_cap_one_review(clone, check, reviewer):
    clone.commit({".agent-memory/config.toml": "[check]\nreview_tokens = 500\n"})
    clone.write({"a.py": "x = 1\n"})
    assert "review_tokens" in check(*ALL, code=3)["hunks"][0]["reason"]
    assert not reviewer.packets


@pytest.mark.parametrize(
    ("source", "span"),
    [
        ("class A(B):\n    def f(\n        a,\n    ):\n        if a:\n            HERE\n\n    def g(): ...", (1, 7)),
        ("int a;\nstatic int f(int a)\n{\n#if X\n    HERE;\n#endif\n}\nint b;", (1, 7)),
        ("package a\nfunc (s *S) F() {\n\tfor {\n\t\tHERE\n\t}\n}\nvar b", (1, 6)),
    ],
)
def test_the_function_around_a_line_is_found_by_indentation(source, span):
    rows = source.split("\n")
    assert function_around(rows, next(n for n, row in enumerate(rows) if "HERE" in row)) == range(*span)


@pytest.mark.anyio
async def test_the_tool_takes_lenses(clone, buggy):
    script = Reviewer()
    async with Client(build_server(clone.root)) as client:
        result = (await client.call_tool("check", {"lenses": "correctness"})).structured_content
        while result["packet"]:
            result = (await client.call_tool("check", {"answers": script.answer(result)})).structured_content
    assert [(each["lens"], each["rule"], each["verified"]) for each in result["findings"]] == [
        ("correctness", None, True)
    ]


def test_the_benchmark_takes_answers_from_files_and_keeps_what_was_refuted(clone, buggy, tmp_path):
    base = clone.git("rev-parse", "HEAD").strip()
    clone.commit({})
    case = {"id": "one", "repository": clone.root.name, "base": base, "head": "HEAD", "title": "Price the cart"}
    cases, out = tmp_path / "cases.json", tmp_path / "out"
    cases.write_text(json.dumps([case]))
    replies = [
        lambda name: {"findings": [bug({"id": name}, "return price(cart) / BUG")]},
        lambda name: {"refuted": [{"hunk": name, "quote": "if not cart:"}]},
    ]
    arguments = list(map(str, (cases, clone.root.parent, out)))
    for reply in replies:
        benchmark.main(arguments)
        question = out / (out / "waiting.txt").read_text().strip()
        name = question.read_text().split("===== hunk ")[1].split()[0]
        question.with_suffix(".json").write_text(json.dumps(reply(name)))
    benchmark.main(arguments)

    def read(name):
        return json.loads((out / f"{name}.json").read_text())["one"]

    assert (read("findings"), [each["line"] for each in read("before-second-pass")]) == ([], [12])
    assert read("costs")["calls"] == 2
    assert "   12 +    return price(cart) / BUG" in (out / "baseline" / "one.txt").read_text()


def test_a_pull_request_is_served_from_its_heads_objects(clone, forge, check, reviewer):
    clone.git("checkout", "-qb", "topic")
    clone.commit({"prices.py": "def price(cart):\n    return 7\n", "cart.py": "price(cart)\n"})
    head = clone.git("rev-parse", "HEAD").strip()
    clone.git("checkout", "-q", "main")
    clone.write({"prices.py": "def price(cart):\n    return 'local'\n"})
    forge.change(forge.add_pull(files={"cart.py": added("price(cart)")}), head=head, title="Price it")
    reviewer.first = asking(symbol="price")

    check("--pr", 1, *ALL)

    assert reviewer.packets[0]["change"]["title"] == "Price it"
    assert reviewer.hunks[1]["context"].split() == ["prices.py:", "def", "price(cart):", "return", "7"]
