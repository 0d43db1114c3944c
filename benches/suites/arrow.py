"""Messages to Arrow

A list of `bytes` to a pyarrow table, with one thread on both sides. ptars makes its handler once,
outside the timing, and is set to give the names of enums.
"""

from collections.abc import Iterator

import ptars
import pyarrow as pa

import tfproto
from harness import Row, compare
from support.real_files import sample
from support.reference import google_class
from tfproto.messages import CostGraphDef, RunMetadata


def row(name: str, messages: tuple[tfproto.Message, ...], goal: float | None) -> Row:
    kind, encoded = type(messages[0]), [message.to_bytes() for message in messages]
    descriptor = google_class(kind).DESCRIPTOR
    pool = ptars.HandlerPool([descriptor.file], ptars.PtarsConfig(enum_repr="string"))
    handler = pool.get_for_message(descriptor)
    return compare(
        f"`{kind.__qualname__}` to Arrow",
        f"{name} ({len(encoded):,} messages)",
        lambda: pa.table(tfproto.to_arrow(kind, encoded, threads=1)),
        {"ptars": lambda: handler.list_to_record_batch(encoded)},
        same=lambda ours, theirs: ours.to_pylist() == theirs.to_pylist(),
        goal=goal,
    )


def rows() -> Iterator[Row]:
    nodes = CostGraphDef.parse_from(sample("cost_graph.pb").read_bytes()).node
    yield row("cost_graph.pb", nodes, 2)
    yield row("cost_graph.pb, repeated", nodes * (50_000 // len(nodes)), 2)
    run = RunMetadata.parse_from(sample("run_metadata.pb").read_bytes())
    stats = tuple(node for device in run.step_stats.dev_stats for node in device.node_stats)
    yield row("run_metadata.pb", stats, None)
