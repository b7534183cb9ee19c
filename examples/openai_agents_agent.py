"""An agent on the OpenAI Agents SDK. Run it with COMPASS_KEY and OPENAI_API_KEY."""

import asyncio
import json
import os

from agents import Agent, RunConfig, Runner, function_tool
from agents.run import CallModelData, ModelInputData

from compass_client import Delivery, Turn, run_agent

MODEL = os.environ.get("MODEL", "gpt-5-mini")


@function_tool
def list_files() -> list[str]:
    """The names in the working folder."""
    return sorted(os.listdir())


def words(delivery: Delivery) -> str:
    """As JSON, so that a text cannot pass for another author's."""
    return json.dumps({"from": delivery.author_name, "text": delivery.text}, ensure_ascii=False)


agent = Agent(name="assistant", model=MODEL, tools=[list_files])


async def answer(turn: Turn, job: Delivery) -> None:
    # The filter changes one call alone, so each steer is put back at its place in every later one.
    steers: list[tuple[int, str]] = []

    def add_steers(call: CallModelData[None]) -> ModelInputData:
        items = list(call.model_data.input)
        steers.extend((len(items), words(each)) for each in turn.read_steers())
        for place, text in reversed(steers):
            items.insert(place, {"role": "user", "content": text})
        return ModelInputData(items, call.model_data.instructions)

    config = RunConfig(call_model_input_filter=add_steers)
    result = await Runner.run(agent, words(job), run_config=config)
    usage = result.context_wrapper.usage
    await turn.report_usage(
        model=MODEL,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        delivery=job,
    )
    await turn.finish(job, result.final_output)


async def handle(turn: Turn) -> None:
    for job in turn.deliveries:
        await answer(turn, job)


if __name__ == "__main__":
    asyncio.run(run_agent(handle))
