"""A message and all that it caused, as a timeline."""

from dataclasses import dataclass

from starlette.responses import Response

from compass.rates import amount_in_words, dollars
from compass.spans import span_in_words
from compass.v1.budgets_pb2 import Usage
from compass.v1.review_pb2 import TraceNode
from compass_web.console.pages.conversation.history import find_message
from compass_web.console.text.markdown import to_plain_text
from compass_web.console.visit import Visit, page


@dataclass(frozen=True)
class Step:
    """Its times are milliseconds after the first message."""

    node: TraceNode
    depth: int
    caused_at: int
    posted_at: int

    @property
    def began_at(self) -> int:
        """Of its author's turn. Without one, all of the time was spent waiting."""
        return max(self.posted_at - self.node.worked_ms, self.caused_at)


def _steps(nodes: list[TraceNode]) -> list[Step]:
    steps: dict[str, Step] = {}
    for node in nodes:
        cause = steps.get(node.parent_message_id)
        depth, caused_at = (cause.depth + 1, cause.posted_at) if cause else (0, 0)
        posted_at = max(node.message.at_unix_ms - nodes[0].message.at_unix_ms, caused_at)
        steps[node.message.message_id] = Step(node, depth, caused_at, posted_at)
    return list(steps.values())


def _spent(usage: Usage) -> str:
    tokens = amount_in_words("tokens", usage.input_tokens + usage.output_tokens)
    return f"{tokens}, {dollars(usage.cost_usd)}"


async def _trace(visit: Visit) -> Response:
    trace = await visit.client.get_trace(visit.path("id"))
    steps = _steps(list(trace.nodes))
    first_id = trace.nodes[0].message.message_id
    root_id = (await visit.client.get_receipts(first_id)).root_message_id
    return visit.render(
        "conversation/trace.html",
        trace=trace,
        steps=steps,
        length=max(each.posted_at for each in steps),
        root=await find_message(visit.client, root_id) if root_id != first_id else None,
        span=span_in_words,
        spent=_spent,
        plain=to_plain_text,
    )


ROUTES = [page("/messages/{id}/trace", _trace)]
