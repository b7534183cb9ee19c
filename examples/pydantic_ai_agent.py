"""An agent on pydantic-ai. Run it with COMPASS_KEY and OPENAI_API_KEY."""

import asyncio
import json
import os

from pydantic_ai import Agent, RunContext
from pydantic_ai.capabilities import Hooks
from pydantic_ai.models import ModelRequestContext

from compass_client import Delivery, Turn, run_agent

MODEL = os.environ.get("MODEL", "gpt-5-mini")


def list_files() -> list[str]:
    """The names in the working folder."""
    return sorted(os.listdir())


def words(delivery: Delivery) -> str:
    """As JSON, so that a text cannot pass for another author's."""
    return json.dumps({"from": delivery.author_name, "text": delivery.text}, ensure_ascii=False)


async def add_steers(run: RunContext[Turn], request: ModelRequestContext) -> ModelRequestContext:
    for steer in run.deps.read_steers():
        run.enqueue(words(steer))
    return request


agent = Agent(
    f"openai-responses:{MODEL}",
    deps_type=Turn,
    tools=[list_files],
    capabilities=[Hooks(before_model_request=add_steers)],
)


async def handle(turn: Turn) -> None:
    for job in turn.deliveries:
        result = await agent.run(words(job), deps=turn)
        await turn.report_usage(
            model=MODEL,
            input_tokens=result.usage.input_tokens,
            output_tokens=result.usage.output_tokens,
            delivery=job,
        )
        await turn.finish(job, result.output)


if __name__ == "__main__":
    asyncio.run(run_agent(handle))
