"""The SDK's own client, for tests that are not async."""

import os
import sys
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client

from datahub_joins.agents.mcp_server import server_of
from datahub_joins.agents.store_origin import StoreOrigin


class Agent:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return self._portal.call(self._client.list_tools).tools

    def call(self, tool, **arguments):
        return self._portal.call(self._client.call_tool, tool, arguments)

    def ask(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def error(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result.is_error
        return result.content[0].text


@contextmanager
def connected(server):
    """`server` is one in this process, or a transport to one."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Agent(portal, client)


def started(*arguments, log=sys.__stderr__):
    """A client that starts `datahub-joins mcp`, as a real one does."""
    command = ["-m", "datahub_joins", "mcp", *map(str, arguments)]
    parameters = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
    return connected(stdio_client(parameters, errlog=log))


def agent_of(finder):
    return connected(server_of(StoreOrigin(finder.store)))
