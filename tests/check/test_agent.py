"""The calling agent as the model, on the command line and over MCP."""

import json

import pytest
from mcp import Client

from review_memory.core.errors import ReviewMemoryError
from review_memory.mcp_server.server import build_server
from tests.support.checking import NO_PRINT, places, reviewed
from tests.support.rules import admit

AGENT = ("--engine", "agent")
SECRET = "ghp_" + "a1B2c3D4" * 5
PATCH = f"--- a/cart.py\n+++ b/cart.py\n@@ -7,2 +7,4 @@\n a = 1\n+key = '{SECRET}'\n+print(a)\n b = 2\n"


def answer(check, answers, code=0):
    return check("--answers", "-", stdin=json.dumps(answers), code=code)


def test_a_patch_on_stdin_lasts_through_both_passes_and_never_reaches_the_disk_unredacted(clone, rule, check):
    first = clone.json("check", "-", *AGENT, stdin=PATCH)
    assert first["rules"] == [{"id": rule, "text": NO_PRINT}]
    assert [set(hunk) for hunk in first["hunks"]] == [{"id", "path", "text"}]
    assert (first["remaining"], first["outcome"], first["findings"]) == (0, "pending", [])
    assert not [file for file in clone.root.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]

    result = first
    for code in (0, 1):
        assert result["answer_schema"] == first["answer_schema"]
        result = answer(check, reviewed(result), code)

    assert (result["packet"], places(result)) == (None, [("cart.py", 9)])
    assert clone.git("status", "--porcelain") == ""


def test_a_piped_patch_is_checked_even_without_the_dash(clone, rule):
    assert clone.json("check", *AGENT, stdin=PATCH)["hunks"][0]["path"] == "cart.py"


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"quote": "print(invented)"}, "not on a changed line"),
        ({"quote": "print('old')"}, "not on a changed line"),
        ({"quote": "+"}, "not on a changed line"),
        ({"rule": "nosuch"}, "no rule 'nosuch'"),
        ({"fix": " "}, "a reason and a fix"),
    ],
)
def test_a_wrong_finding_is_refused_and_its_hunk_comes_back(clone, rule, check, wrong, reason):
    clone.commit({"cart.py": "print('old')\n"})
    clone.write({"cart.py": "print('old')\nprint(1)\n"})
    answers = reviewed(packet := check(*AGENT))
    answers["findings"][0] |= wrong

    again = answer(check, answers)

    assert reason in again["refused"][0]["reason"]
    assert [hunk["id"] for hunk in again["hunks"]] == [packet["hunks"][0]["id"]]


def test_a_hunk_that_is_left_out_or_edited_meanwhile_is_never_called_clean(clone, rule, check):
    clone.write({"a.py": "x = 1\n", "b.py": "y = 1\n", "c.py": "z = 1\n"})
    answers = reviewed(check(*AGENT))
    clone.write({"a.py": "print(1)\n"})

    again = answer(check, answers | {"clean": answers["clean"][:2]})

    assert [hunk["path"] for hunk in again["hunks"]] == ["a.py", "c.py"]


def test_the_answers_file_is_no_part_of_the_change(clone, store, check):
    admit(store, NO_PRINT)
    clone.commit({})
    clone.write({"cart.py": "x = 1\n"})
    clone.write({"answers.json": json.dumps(reviewed(check(*AGENT))).encode("utf-16")})

    result = check("--answers", "answers.json")

    assert (result["outcome"], result["accepted"], result["cached"], len(result["hunks"])) == ("clean", 1, 0, 1)


def test_packets_saved_in_the_working_tree_do_not_make_a_check_endless(clone, store, check):
    admit(store, NO_PRINT)
    clone.commit({})
    clone.write({"cart.py": "print(1)\n"})
    result = check(*AGENT)
    for turn, code in enumerate((0, 1)):
        clone.write({f"packet{turn}.json": json.dumps(result), f"answers{turn}.json": json.dumps(reviewed(result))})
        result = check(*AGENT, "--answers", f"answers{turn}.json", code=code)
    clone.write({"result.json": json.dumps(result)})

    assert [hunk["path"] for hunk in check(*AGENT, code=1)["hunks"]] == ["cart.py"]


def test_a_packet_says_which_files_are_new_or_deleted(clone, rule, check):
    clone.commit({"edited.py": "a = 1\n", "gone.py": "b = 2\n"})
    clone.write({"edited.py": "a = 2\n", "staged.py": "c = 3\n"})
    (clone.root / "gone.py").unlink()
    clone.git("add", "-A")
    clone.write({"untracked.py": "d = 4\n"})

    files = {hunk["path"]: hunk.get("file") for hunk in check(*AGENT)["hunks"]}

    assert files == {"edited.py": None, "gone.py": "deleted", "staged.py": "new", "untracked.py": "new"}


@pytest.mark.parametrize("answers", [{"packet": "../../x", "clean": []}, {"clean": []}])
def test_answers_to_no_packet_name_the_next_step(rule, check, answers):
    with pytest.raises(ReviewMemoryError, match="Call check without answers"):
        answer(check, answers)


@pytest.mark.anyio
@pytest.mark.slow
async def test_the_tool_drives_a_large_change_in_replies_that_no_client_cuts(clone, rule):
    clone.write({f"m{number}.py": f"print({number})\n" + "x = 'あ'\n" * 30 for number in range(130)})
    clone.git("add", "-A")
    clone.write({"unstaged.py": "print(0)\n"})
    async with Client(build_server(clone.root)) as client:
        arguments = {"staged": True}
        while arguments:
            reply = await client.call_tool("check", arguments)
            assert len(reply.content[0].text.encode()) < 40_000
            result = reply.structured_content
            arguments = result["packet"] and {"answers": reviewed(result)}

    assert (result["outcome"], result["coverage"]["covered"]) == ("findings", 130)
    assert "There are 130 findings" in result["notes"][-1]


@pytest.mark.anyio
async def test_the_tool_reads_only_the_bases_config_and_asks_again_after_giving_up(clone, rule):
    clone.write({"cart.py": "print(1)\n", ".agent-memory/config.toml": "broken"})
    async with Client(build_server(clone.root)) as client:
        refusal = await client.call_tool("check", {"base": ""})
        first = result = (await client.call_tool("check", {"base": "main"})).structured_content
        while result["packet"]:
            answers = reviewed(result)
            answers["findings"][0]["quote"] = "invented"
            result = (await client.call_tool("check", {"answers": answers})).structured_content
        again = (await client.call_tool("check", {"base": "main"})).structured_content

    assert refusal.is_error and "config.toml" in refusal.content[0].text
    assert (result["outcome"], again["hunks"]) == ("incomplete", first["hunks"])
