"""On every port that this host has or gets, offer a service and report hosts that leave.

With no hardware: python examples/port_agent.py demo
"""

import sys

import pyumad


async def agent(port: pyumad.AsyncPort) -> None:
    await port.sa.register_service(0x1000_0000_0000_0001, "scratch-storage", lease=60)
    async with port.sa.subscribe("gid_out_of_service") as events:
        print(f"{port.local}: watching", flush=True)
        async for event in events:
            print(f"{port.local}: {event}", flush=True)


pyumad.agent.watch(agent, sim=sys.argv[1] if sys.argv[1:] else None)
