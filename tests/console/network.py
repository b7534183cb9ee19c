"""A slow or lossy network between a page and the console. The server always gets the request."""

import asyncio
from contextlib import asynccontextmanager


@asynccontextmanager
async def _answering(page, pattern, answer):
    handled = asyncio.Event()
    routes = []

    async def handle(route):
        if route.request.method != "POST":
            return await route.fallback()
        routes.append(done := asyncio.Event())
        try:
            response = await route.fetch()
            handled.set()
            await answer(route, response)
        finally:
            done.set()

    await page.route(pattern, handle)
    yield handled
    # Ending the interception would send a waiting request to the server once more.
    for done in routes:
        await done.wait()
    await page.unroute(pattern, handle)


@asynccontextmanager
async def delayed(page, pattern):
    """Answers to posts wait for the block's end. It gives an event: the server has acted on one."""
    released = asyncio.Event()

    async def hold(route, response):
        await released.wait()
        await route.fulfill(response=response)

    async with _answering(page, pattern, hold) as handled:
        try:
            yield handled
        finally:
            released.set()


@asynccontextmanager
async def dropped(page, pattern):
    """Answers to posts are lost. The block ends only once one has been."""
    async with _answering(page, pattern, lambda route, _: route.abort()) as handled:
        yield handled
        await handled.wait()
