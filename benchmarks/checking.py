"""What `check` spends on a 10-line change with five rules in scope, when it finds and verifies a breach."""

from benchmarks.measure import require
from benchmarks.table import Row
from review_memory.core.store.store import Store
from review_memory.engines.results import Usage
from tests.support.checking import MODEL, reviewer
from tests.support.model import ScriptedModel
from tests.support.rules import admit

FORBIDDEN = ("print(", "eval(", "os.system(", "time.sleep(", "datetime.utcnow(")


def cost(space):
    clone = space.repository("check")
    with Store.open(clone.root) as store:
        for name in FORBIDDEN:
            admit(store, f"In request handlers and background jobs, use the shared helpers and never call `{name}`.")
    clone.commit({})
    clone.write({"cart.py": "total = sum(line.price * line.count for line in cart.lines)\n" * 9 + "print(total)\n"})
    with ScriptedModel(reviewer) as model:
        first, again = (Usage(**clone.json("check", *MODEL, env=model.env, code=1)["usage"]) for _ in range(2))
    require(len(model.requests[0].packet["rules"]) == len(FORBIDDEN), "not every rule was in scope")
    yield Row("`check`, 10 lines and 5 rules: calls", first.calls, "", ("at most", 2))
    yield Row("`check`, 10 lines and 5 rules: tokens", first.tokens, "", ("at most", 5000))
    yield Row("`check`, unchanged rerun: calls", again.calls, "", ("at most", 0))
