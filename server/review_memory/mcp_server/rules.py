"""The tools that put approved rules to work."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from review_memory.domain.labeling import Label
from review_memory.mcp_server.session import Call, Session, Several
from review_memory.mcp_server.size import fitting
from review_memory.rules.recall import Recalled, recall
from review_memory.rules.uses import record_use
from review_memory.store.store import Store


@dataclass(frozen=True)
class Rules:
    session: Session

    async def recall(
        self,
        call: Call,
        paths: Annotated[Several[str], Field(description="Files or folders, from the repository's root.")] = (),
        language: str | None = None,
        label: Label | None = None,
        words: Annotated[str, Field(description="Only rules that mention some of these words.")] = "",
        budget: Annotated[int | None, Field(ge=1, le=1500, description="In tokens.")] = None,
    ) -> Recalled:
        """Get the approved rules that apply to the work at hand, the most specific first. Follow them."""

        def work(store: Store) -> Recalled:
            found = recall(store, paths=paths, language=language, label=label, words=words, budget=budget)
            return record_use(store, found.keeping(fitting(found.rules)))

        return await self.session.run(call, work)
