"""SESSIONS and RESEARCH: a page for each collected conversation and each subagent."""

from review_memory.domain.journal import Handoff, handoff_id
from review_memory.journal.layout import Pages, bullets, fenced, page, slug
from review_memory.store.folder import Folder
from review_memory.store.store import Store


def handoffs(store: Store) -> Folder[Handoff]:
    return store.reviews("handoffs", Handoff)


def handoff_pages(handoff: Handoff) -> Pages:
    at, name = handoff.started_at, slug(handoff.title, handoff.id)
    facts: dict[str, object] = {"timestamp": at.isoformat(), "client": handoff.client, "session_id": handoff.session_id}
    if handoff.parent:
        parent = {"parent": handoff.parent, "parent_page": handoff_id(handoff.parent)}
        sections = {"Task": fenced(handoff.goal), "Report": fenced("\n".join(each.text for each in handoff.tail))}
        return {f"RESEARCH/{at:%Y-%m-%d}_{name}.md": page(handoff.title, facts | parent, sections)}
    sections = {
        "Goal": fenced(handoff.goal),
        "Latest summary": fenced(handoff.summary),
        "Last messages": fenced("\n\n".join(f"{remark.speaker}: {remark.text}" for remark in handoff.tail)),
        "Files touched": bullets(handoff.files),
        "Open to-dos": bullets(handoff.todos),
        "Children": bullets(handoff.children),
    }
    text = page(handoff.title, {"capture_type": "SESSION"} | facts | {"evidence": handoff.items}, sections)
    return {f"SESSIONS/{at:%Y-%m-%d-%H%M%S}_SESSION_{name}.md": text}
