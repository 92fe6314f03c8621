"""A stage's run, its cost and its estimate, in words."""

from review_memory.cli.output import say
from review_memory.domain.text import counted
from review_memory.engines.results import Estimate, Judged, Usage
from review_memory.engines.stage import Form


def show_judged(result: Judged, form: Form) -> None:
    if done := result.accepted + result.cached:
        counts = ", ".join(_count(name, number) for name, number in sorted(result.counts.items()))
        reused = f", {result.cached:,} from the cache" if result.cached else ""
        say(f"{form.name}: {counted(done, form.noun)} judged ({result.engine}{reused}){counts and ': '}{counts}.")
    elif not (result.remaining or result.parked):
        say(f"{form.name}: nothing is waiting.")
    if result.usage.calls:
        say(f"  {describe_usage(result.usage)}")
    for refused in result.refused[:3]:
        say(f"  refused {refused.item}: {refused.reason}", "yellow")
    if result.parked:
        parked = counted(result.parked, form.noun)
        say(f"  {parked} parked after unusable answers. Try another engine, or --retry-parked.", "yellow")
    if result.remaining:
        say(f"  {counted(result.remaining, form.noun)} still waiting.")


def describe_usage(usage: Usage) -> str:
    kinds = {"in": usage.input_tokens, "cached": usage.cached_tokens}
    kinds |= {"out": usage.output_tokens, "reasoning": usage.reasoning_tokens}
    tokens = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items() if number) or "none"
    again = f" Asking again took {counted(usage.retries, 'call')} and {usage.retry_tokens:,} of the tokens."
    return f"{counted(usage.calls, 'call')}; tokens: {tokens}.{again if usage.retries else ''}"


def describe_estimate(expected: Estimate, form: Form) -> str:
    reused = f" {expected.cached:,} more would come from the cache." if expected.cached else ""
    return (
        f"To {form.name} {counted(expected.tasks, form.noun)} takes about {counted(expected.calls, 'call')}, "
        f"{expected.input_tokens:,} tokens in and {expected.output_tokens:,} out.{reused}"
    )


def _count(name: str, number: int) -> str:
    return counted(number, "lesson") if name == "lessons" else f"{number:,} {name.replace('_', ' ')}"
