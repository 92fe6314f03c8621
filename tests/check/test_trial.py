from review_memory.approve.decide import ask
from tests.support import records
from tests.support.checking import MODEL, NO_PRINT, places


def test_a_trial_passes_over_its_evidence_and_its_count_is_on_the_card_until_the_rule_changes(
    clone, store, model, check
):
    store.proposals.put(proposal := records.proposal(NO_PRINT, scope=("*.py",)))
    clone.commit({"taught.py": "print(1)\n"}, "Add the cart (#1)")
    for number, name in ((2, "also_taught"), (7, "noisy")):
        clone.git("checkout", "-q", "-b", name)
        clone.commit({f"{name}.py": "print(1)\nprint(2)\n"})
        clone.git("checkout", "-q", "main")
        clone.git("merge", "-q", "--no-ff", "-m", f"Merge pull request #{number} from acme/{name}", name)
    clone.commit({"fine.py": "x = 1\n"}, "Tidy (#11)")
    clone.commit({"notes.txt": "print(1)\n"})

    result = check("--try", proposal.key, *MODEL)

    assert (places(result), len(model.requests)) == ([("noisy.py", 1), ("noisy.py", 2)], 2)
    assert "Tried     flags 1 of 2 recent changes (2 findings)" in ask(store, proposal.key, "terminal").card
    store.proposals.put(proposal.model_copy(update={"scope": ("src/**",)}))
    assert "Tried" not in ask(store, proposal.key, "terminal").card
