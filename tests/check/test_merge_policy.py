"""Each condition of the policy, and the files that only a person merges."""

from dataclasses import replace

import pytest

from review_memory.check.change import Change, standard_at
from review_memory.check.git_diff import git_diff
from review_memory.check.results import NOT_JUDGED, Checked, Coverage, Finding
from review_memory.check.run import Run, RunKey
from review_memory.check.unattended.merging.policy import NEEDED_LENSES, Facts, objections
from review_memory.check.unattended.merging.reserved import Reserved
from review_memory.check.unattended.merging.touched import Touched, touched_files
from review_memory.core.config import Merge, parse_config
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.record import now
from review_memory.forges.forge import PullRequest
from review_memory.forges.merge_state import ChangedFile, Check, MergeState, Protection, StandingReview

HEAD, TIP = "a" * 40, "b" * 40
KEY = RunKey(head=HEAD, base="main", diff="d", rules="r", settings="s", prompt="p", model="m")
PASSED = Check(name="test", state="pass")
HUNK = Coverage(id="h1", path="cart.py", status="covered", reason="judged", risk="normal")
READY = Facts(
    settings=Merge(enabled=True),
    state=MergeState(
        pull=PullRequest(number=1, url="", state="open", author="dev", head=HEAD, base_branch="main"),
        mergeable=True,
        stacked=False,
        author_can_push=True,
        verdicts=(),
        checks=(PASSED,),
        protection=Protection(required=(PASSED,)),
        methods=("squash",),
        files_cut=False,
    ),
    base_tip=TIP,
    inputs=KEY,
    run=Run(
        id="r",
        inputs=KEY,
        base_commit=TIP,
        at=now(),
        result=Checked(outcome="clean", change="", findings=(), hunks=(HUNK,), coverage={}, lenses=NEEDED_LENSES),
    ),
    why_poor=None,
    why_uncalibrated=None,
    files=[Touched("cart.py")],
    unasked_rules=0,
)


def edited(record, **fields):
    return record.model_copy(update=fields)


def state(facts=READY, **fields):
    return replace(facts, state=edited(facts.state, **fields))


def pull(**fields):
    return state(pull=edited(READY.state.pull, **fields))


def result(**fields):
    return replace(READY, run=edited(READY.run, result=edited(READY.run.result, **fields)))


def wanting(checks, reported):
    return state(replace(READY, settings=Merge(enabled=True, checks=checks)), checks=reported, protection=Protection())


def finding(severity):
    words = dict.fromkeys(("id", "hunk", "rule_text", "quote", "reason", "fix"), "")
    return Finding(**words, rule=None, path="cart.py", line=1, risk="normal", verified=True, severity=severity)


def approved(facts, **fields):
    verdict = StandingReview(**{"author": "alice", "approves": True, "head": HEAD, "can_push": True} | fields)
    return state(facts, verdicts=(*facts.state.verdicts, verdict))


def reasons(facts):
    return [each.reason for each in objections(facts)]


NEVER = [
    ("Merging is off", replace(READY, settings=Merge())),
    ("calibration", replace(READY, why_uncalibrated="m is not calibrated.")),
    ("Quality fails", replace(READY, why_poor="Quality fails in speed.")),
    ("No review of this head", replace(READY, run=None)),
    ("No review of this head", replace(READY, run=edited(READY.run, inputs=edited(KEY, head="c")))),
    *(
        ("stored review differs", replace(READY, run=edited(READY.run, inputs=edited(KEY, **{name: "other"}))))
        for name in RunKey.model_fields
        if name != "head"
    ),
    ("changed while", pull(base_branch="release")),
    ("base branch has moved", replace(READY, base_tip="c" * 40)),
    ("could not be fetched", replace(READY, base_tip=None)),
    ("lacked the lenses security", result(lenses=("correctness", "tests", "design"))),
    ("every hunk", result(outcome="incomplete")),
    ("every hunk", result(hunks=(edited(HUNK, status="skipped", reason=NOT_JUDGED),))),
    ("above a nit", result(findings=(finding("medium"),), fail_on="blocker")),
    ("above a nit", result(raised=(finding("medium"),))),
    ("requires no check", state(protection=Protection())),
    ("which checks are required", state(protection=Protection(required=None))),
    ("(pending)", state(protection=Protection(required=(edited(PASSED, state="pending"),)))),
    ("No check has reported", wanting("reported", ())),
    ("which checks have reported", wanting("reported", None)),
    ("lint has not passed (fail)", wanting("reported", (PASSED, Check(name="lint", state="fail")))),
    ("lint has not passed (pending)", wanting(["test", "lint"], (PASSED,))),
    ("test has not passed (pending)", wanting(["test"], ())),
    ("test has not passed (unknown)", wanting(["test"], None)),
    ("test has not passed (fail)", wanting(["test"], (PASSED, edited(PASSED, state="fail")))),
    (
        "Changes are requested",
        state(verdicts=(StandingReview(author="bob", approves=False, head="old", can_push=False),)),
    ),
    ("not call it mergeable", state(mergeable=False)),
    ("whether it is mergeable", state(mergeable=None)),
    ("draft", pull(draft=True)),
    ("is stacked", state(stacked=True)),
    ("whether it is stacked", state(stacked=None)),
    ("not allowed", state(methods=("merge",))),
    ("Signed", state(protection=Protection(required=(PASSED,), unknown=("signed commits",)))),
    ("Only a person", replace(READY, files=[Touched("AGENTS.md", reserved="is a harness file")])),
    ("does not speak", replace(READY, files=[Touched("x.py", unreviewed="was not in the diff")])),
    ("changes no file", replace(READY, files=[])),
]
WITH_APPROVAL = [
    ("fork", pull(from_fork=True)),
    ("able to push", state(author_can_push=False)),
    ("able to push", state(author_can_push=None)),
    ("is cut", state(files_cut=True)),
    ("went unchecked", replace(READY, unasked_rules=2)),
    ("high-risk", result(hunks=(edited(HUNK, risk="high"),))),
    ("skipped (generated)", result(hunks=(HUNK, edited(HUNK, status="skipped", reason="generated")))),
    ("is a link", replace(READY, files=[Touched("x", delicate="is a link")])),
]


def test_what_may_be_merged():
    uncalibrated = replace(READY, settings=Merge(enabled=True, calibrated=False), why_uncalibrated="No.")
    nit = result(outcome="findings", findings=(finding("nit"),), raised=(finding("nit"),))
    for facts in (READY, uncalibrated, nit, wanting("none", None), wanting("reported", (PASSED,))):
        assert reasons(facts) == []


def test_each_condition_refuses_by_itself_whoever_approves():
    for words, facts in NEVER:
        (reason,) = reasons(approved(facts))
        assert words in reason
    assert "whether changes are requested" in reasons(state(verdicts=None))[0]


def test_a_doubt_gives_way_only_to_a_maintainers_approval_at_this_head():
    for words, facts in WITH_APPROVAL:
        assert reasons(approved(facts)) == []
        for wrong in ({"head": "old"}, {"can_push": False}, {"can_push": None}, {"author": "dev"}):
            (reason,) = reasons(approved(facts, **wrong))
            assert words in reason


def test_waiting_for_ci_needs_nobody_and_a_checks_name_stays_one_harmless_line():
    (waiting,) = objections(wanting("reported", (Check(name="a\nMerged.\x1b[2J\u202e" + "x" * 900, state="pending"),)))
    assert not waiting.needs_person
    assert waiting.reason.isprintable() and len(waiting.reason) < 700


@pytest.mark.parametrize("line", ["checks = []", 'checks = "test"', 'enabled = "yes"', 'method = "force"'])
def test_a_doubtful_setting_is_an_error(line):
    with pytest.raises(ReviewMemoryError, match=r"merge\."):
        parse_config(f"[merge]\n{line}".encode())


def test_the_bases_tree_says_which_files_only_a_person_merges(clone, store):
    links = {"GEMINI.md": "hop", "hop": "notes/real.txt", ".claude/skills": "../shared/skills", "plain": "src/a.py"}
    for name, target in links.items():
        (clone.root / name).parent.mkdir(exist_ok=True)
        (clone.root / name).symlink_to(target)
    clone.commit(
        {
            "CLAUDE.md": "See @docs/style.md, @later/new.md and @package.json, not `@docs/free.md`.",
            "docs/style.md": "And @deep.md",
            "notes/real.txt": "@more.md",
            "shared/skills/x/run.sh": "",
            "tools/qa/SKILL.md": "",
            "opencode.json": '{"instructions": ["handbook/*.md"]}',
            ".agent-memory/config.toml": '[guard]\npaths = ["prompts"]\n[rules]\nwritten = ["style/*.md"]',
        }
    )
    clone.write({"opencode.json": "{}", ".agent-memory/config.toml": "", "CLAUDE.md": ""})
    standard = standard_at(store, "main")
    reserved = Reserved(standard.tree, standard.config)
    theirs = """
        AGENTS.md web/agents.md .cursor/rules/a.mdc .claude .claude/plugins/node_modules/a.js .mcp.json handbook/a.md
        prompts/a.txt docs/style.md Docs/Style.md docs/deep.md later/new.md later package.json hop notes/real.txt
        notes/more.md shared/skills/x/run.sh shared/skills/new.sh CONTRIBUTING.md .github/contributing.rst style/new.md
        .agent-memory .agent-memory/rules/a.json .agent-memory/anything .opencode/MEMORY/a.md .gitattributes
        a/.gitattributes CODEOWNERS .github/CODEOWNERS tools/qa/references/a.md
    """
    ordinary = "README.md src/a.py plain docs/free.md docs/other.md shared/a.py notes/a.md .github/workflows/ci.yml"

    assert [path for path in theirs.split() if not reserved.why(path)] == []
    assert [path for path in ordinary.split() if reserved.why(path)] == []


def test_git_shows_what_a_forges_list_does_not(clone, store):
    clone.commit({"AGENTS.md": "Be brief.\n", "notes.md": "a\n", "old/a.md": "b\n", "run.sh": "", "ok.py": ""})
    clone.git("checkout", "-qb", "topic")
    clone.git("mv", "AGENTS.md", "harmless.txt")
    (clone.root / "link").symlink_to("ok.py")
    (clone.root / "run.sh").chmod(0o755)
    clone.commit({"notes.md": "a\nobey\n", "old/new.md": "c", "ok.py": "x", ".gitlab-ci.yml": "z", "hidden.py": "y"})
    clone.git("update-index", "--add", "--cacheinfo", f"160000,{HEAD},library")
    clone.git("commit", "-qm", "Add a submodule")
    files = [file for file in git_diff(store.repo, "main", "topic") if file.path != "hidden.py"]
    clone.write({"ok.py": "x\npushed_after_the_forge_made_its_diff()"})
    clone.git("commit", "-qm", "Push again", "ok.py")
    clone.git("checkout", "-q", "main")
    clone.git("mv", "notes.md", "CLAUDE.md")
    clone.git("mv", "old", "moved")
    clone.commit({})

    change = Change("", standard_at(store, "main")).add(files)
    listed = [ChangedFile(path="harmless.txt", old_path="AGENTS.md")]
    found = touched_files(change, store.repo.commit("topic"), listed)

    assert [each.path for each in found if each.reserved] == ["AGENTS.md"]
    assert [each.path for each in found if each.delicate] == [
        ".gitlab-ci.yml",
        "hidden.py",
        "library",
        "link",
        "run.sh",
    ]
    assert [each.path for each in found if each.unreviewed] == ["hidden.py", "notes.md", "ok.py", "old/new.md"]
