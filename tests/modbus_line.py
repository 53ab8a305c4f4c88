"""A pymodbus server and a client that polls it on loopback, for two minutes at most.

    modbus_line.py PORT FILE

The client works a valve and reads a pressure that follows it. Once FILE exists, the pressure is far too high.
"""

import asyncio
import sys
from pathlib import Path

from pymodbus.client import AsyncModbusTcpClient
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

POLLS = 2400
PERIOD_S = 0.05


async def main(port: int, trigger: Path) -> None:
    device = SimDevice(1, SimData(0, count=8, datatype=DataType.REGISTERS))
    server = ModbusTcpServer(device, address=("127.0.0.1", port))
    await server.serve_forever(background=True)
    async with AsyncModbusTcpClient("127.0.0.1", port=port) as client:
        print("polling", file=sys.stderr, flush=True)
        for poll in range(POLLS):
            valve = poll // 10 % 2
            await client.write_registers(0, [valve, 9000 if trigger.exists() else 100 + 300 * valve + poll % 3])
            await client.read_holding_registers(0, count=2)
            await asyncio.sleep(PERIOD_S)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), Path(sys.argv[2])))
