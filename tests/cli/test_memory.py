import pytest

from tests.support.conversations import Script, corrected, save


@pytest.mark.slow
def test_a_correction_is_collected_found_archived_and_forgotten_from_the_command_line(clone, home):
    save(home, "claude", Script("ses_1", clone.root, corrected("No, we use pathlib here.")))
    assert clone.json("collect", "claude")["new"] == 1
    assert clone.json("rate", 9, "good", "work")["item"] is None
    assert clone.json("memory", "archive")["archived"] == 1
    assert clone.json("memory", "rebuild") == {"pages": 1}
    hits = {hit["kind"]: hit for hit in clone.json("memory", "search", "pathlib")["results"]}
    assert hits.keys() == {"evidence", "handoff"}
    assert "Forgot 1 item and 1 journal page." in clone.run("forget", hits["evidence"]["id"]).stdout
    assert "Nothing holds" in clone.run("memory", "search", "pathlib").stdout
    assert clone.git("status", "--porcelain") == ""
