import asyncio
from functools import partial
from pkgutil import resolve_name

from foldwise.runtime.pool.processes import ForkServer
from foldwise.runtime.pool.ticket import Grant
from foldwise.runtime.pool.workers import Workers

ASK = partial(eval, "find('foldwise.runtime.pool.worker:report').threads()", {"find": resolve_name})


def test_a_call_hears_how_many_threads_it_may_use():
    async def scenario():
        workers, grant = Workers(1, 8 << 30, None, fork_server=ForkServer(kernels=False)), Grant()
        try:
            for grant.threads in 3, 1:
                await asyncio.sleep(0.1)
                assert await workers.run(ASK, None, grant) == grant.threads
        finally:
            workers.close()

    asyncio.run(scenario())
