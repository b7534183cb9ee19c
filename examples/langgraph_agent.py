"""An agent on LangGraph. Run it with COMPASS_KEY and OPENAI_API_KEY."""

import asyncio
import json
import os

from langchain_core.messages import AIMessage, HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.prebuilt import create_react_agent

from compass_client import Delivery, Turn, run_agent

MODEL = os.environ.get("MODEL", "gpt-5-mini")
model = ChatOpenAI(model=MODEL, use_responses_api=True)


def list_files() -> list[str]:
    """The names in the working folder."""
    return sorted(os.listdir())


def words(delivery: Delivery) -> str:
    """As JSON, so that a text cannot pass for another author's."""
    return json.dumps({"from": delivery.author_name, "text": delivery.text}, ensure_ascii=False)


async def handle(turn: Turn) -> None:
    # Async, since LangGraph would run a plain function in another thread.
    async def add_steers(_state: object) -> dict[str, list[HumanMessage]]:
        return {"messages": [HumanMessage(words(each)) for each in turn.read_steers()]}

    agent = create_react_agent(model, [list_files], pre_model_hook=add_steers)
    for job in turn.deliveries:
        messages = (await agent.ainvoke({"messages": [HumanMessage(words(job))]}))["messages"]
        for each in messages:
            if isinstance(each, AIMessage) and (usage := each.usage_metadata):
                await turn.report_usage(
                    model=MODEL,
                    input_tokens=usage["input_tokens"],
                    output_tokens=usage["output_tokens"],
                    delivery=job,
                )
        await turn.finish(job, messages[-1].text)


if __name__ == "__main__":
    asyncio.run(run_agent(handle))
