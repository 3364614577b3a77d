"""Sends Arrow record batches from one process to another. It needs the packages weir and pyarrow.

python arrow_batches.py receive 127.0.0.1:7500 &
python arrow_batches.py send 127.0.0.1:7500

The stream's first message is the schema, and each later one is a batch.
"""

import sys

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]

import weir

BATCHES = 100
ROWS = 65536
SCHEMA = pa.schema([("id", pa.int64()), ("fare", pa.float64())])


def send(address: str) -> None:
    with weir.Node("127.0.0.1:0") as node:
        with node.open(address, b"trips") as out:
            out.send(SCHEMA.serialize())
            first_ids = pa.array(range(ROWS))
            for number in range(BATCHES):
                ids = pc.add(first_ids, number * ROWS)
                batch = pa.record_batch([ids, pc.multiply(ids, 0.01)], schema=SCHEMA)
                out.send(batch.serialize())
        out.wait("read")


def receive(address: str) -> None:
    rows = total = 0
    with weir.Node(address) as node, node.accept() as incoming:
        schema = pa.ipc.read_schema(pa.py_buffer(next(incoming)))
        for message in incoming:
            # The batch's columns point into the message, and keep it alive.
            batch = pa.ipc.read_record_batch(pa.py_buffer(message), schema)
            rows += batch.num_rows
            total += pc.sum(batch["id"]).as_py()
    print(f"{incoming.name.decode()}: {rows} rows, and the ids add up to {total}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["send", address]:
            send(address)
        case ["receive", address]:
            receive(address)
        case _:
            sys.exit(f"usage: {sys.argv[0]} send|receive ADDRESS")
