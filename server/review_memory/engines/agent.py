"""The `agent` engine: the caller is the model, and asks for one packet at a time."""

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import shorten
from review_memory.engines.answers import LEFT_OUT, read_answers
from review_memory.engines.leases import Packet, open_packet, open_packets
from review_memory.engines.queue import Queue
from review_memory.engines.results import Handout
from review_memory.engines.stage import AGENT_ENGINE, Packer, Stage, packet_lists, prepare, printed_size
from review_memory.journal.events import record_event
from review_memory.journal.pages import refresh

_PACKET_BYTES = 28_500  # An agent's shell tool cuts its output at 30,000 characters.
_HOW_TO_ANSWER = (
    "Write one JSON object that fits `answer_schema`, with this `packet` in it. "
    "Pass it as `answers` to the `{0}` tool, or in a shell save it and run `review-memory {0} --answers FILE`."
)


def next_packet(stage: Stage, limit: int | None = None, worker: str = "") -> Handout:
    """Hand out the best waiting tasks. With `limit`, the chain of packets that starts here ends after that many.

    Callers that work at once each give their own `worker` name, and their chains never share a task.
    """
    prepare(stage, AGENT_ENGINE)
    with stage.store.lock():
        return _hand_out(Queue(stage, AGENT_ENGINE, worker), limit)


def submit_answers(stage: Stage, answers: object, limit: int | None = None) -> Handout:
    """Save the valid answers to one packet, given as an object or as JSON text, and hand out the next."""
    given = read_answers(stage.form, answers)
    with stage.store.lock():
        packet = _require_open(stage, given.get("packet"))
        queue = Queue(stage, AGENT_ENGINE, packet.worker)
        result = queue.validator.sort(packet.tasks, given)
        queue.settle(packet.tasks, result)
        left_out = result.left_out(packet.tasks)
        if len(left_out) < len(result.accepted):  # An agent that stopped early has shown nothing about the rest.
            queue.strike(left_out, LEFT_OUT)
        open_packets(stage.store).delete(packet.id)
        record_event(
            stage.store, stage.form.name, engine=AGENT_ENGINE, accepted=queue.accepted, refused=len(result.refused)
        )
        if packet.limit is not None:  # Repeating the limit with each answer must not start the count again.
            limit = min(limit or packet.limit, packet.limit - queue.accepted)
        handout = _hand_out(queue, limit)
    if handout.packet is None:
        refresh(stage.store)
    return handout


def _require_open(stage: Stage, name: object) -> Packet:
    command = stage.form.name
    if name is None:
        raise ReviewMemoryError("The answers name no packet. Copy the `packet` field into them and send them again.")
    packet = open_packets(stage.store).get(str(name))
    if packet and packet.stage == command:
        return packet
    raise ReviewMemoryError(
        f"{shorten(str(name), 40)!r} is not an open {command} packet: it is mistyped, already answered or too old. "
        f"Nothing was saved. Call {command} without answers to get the current packet."
    )


def _hand_out(queue: Queue, limit: int | None) -> Handout:
    stage, form = queue.stage, queue.stage.form
    room = _PACKET_BYTES - printed_size([refused.model_dump() for refused in queue.refusals()])
    limit_reached = limit is not None and limit <= 0
    tasks = [] if limit_reached else queue.take(Packer(form, limit, room))
    fields = queue.tally(len(tasks)) | packet_lists(form, tasks, queue.problems)
    if not tasks:
        return Handout(**fields)
    packet = open_packet(stage.store, form, AGENT_ENGINE, tasks, limit, queue.worker)
    fields["how_to_answer"] = _HOW_TO_ANSWER.format(form.name.partition("-")[0])  # check has several passes.
    return Handout(packet=packet.id, instructions=form.instructions, answer_schema=form.answer_schema, **fields)
