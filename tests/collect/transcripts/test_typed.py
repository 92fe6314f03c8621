import pytest

from review_memory.collect.transcripts.typed import Typed


@pytest.fixture
def typed(tmp_path, home):
    files = {
        tmp_path / ".opencode/command/git/tidy.md": "Tidy the working tree",
        tmp_path / ".opencode/commands/say.md": "$ARGUMENTS",
        tmp_path
        / "opencode.jsonc": '{// ours\n"command": {"t": {"template": "Test \\"$ARGUMENTS\\" with coverage"},}}',
        home / ".config/opencode/commands/why.md": "\ufeff---\r\nagent: plan\r\n---\r\nExplain $1 to a newcomer.\r\n",
        home / ".codex/prompts/pr.md": "Open a pull request titled $TITLE.",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return Typed([tmp_path])


@pytest.mark.parametrize(
    "text",
    [
        "Tidy the working tree",
        "Tidy the working tree\n\nbut keep the logs",
        'Test "the cart" with coverage',
        "Explain the cart\nand more to a newcomer.",
        "Open a pull request titled Fix it.",
        "Create or update `AGENTS.md` for this repository.\n\nThe goal is",
        "Always use tabs.\n\nBase directory for this skill: /x",
        "/compact",
        "/tidy now",
        "/rate 3 too slow",
        "<command-message>x</command-message><command-name>/x</command-name>\n<command-args>y</command-args>",
        "<bash-stdout></bash-stdout><bash-stderr>always fail</bash-stderr>",
        "<environment_context>\n<cwd>/x</cwd>\n</environment_context>",
    ],
)
def test_an_expanded_command_or_a_clients_block_is_nobodys_words(typed, text):
    assert typed.words(text) == ""


@pytest.mark.parametrize(
    "text",
    [
        "Tidy the working tree only when I ask",
        "/tmp is not for build output",
        "Use <my-button> and List<T>, never <user-card> alone",
        "<user-card> needs a key",
        "Why does [review-memory] show up here?",
    ],
)
def test_typed_text_that_only_resembles_one_is_kept_whole(typed, text):
    assert typed.words(text) == text


def test_what_was_added_around_a_correction_is_cut_from_it(typed):
    text = "<system-reminder>Be brief.</system-reminder>\nUse pathlib.\n\n[review-memory] Rules:\n- Use tabs."
    assert typed.words(text) == "Use pathlib."
