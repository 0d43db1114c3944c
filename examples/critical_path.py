"""Find the chain of nodes that bounds a step's time, however many cores run the rest.

Usage: python examples/critical_path.py COST_GRAPH
"""

import argparse
from graphlib import CycleError, TopologicalSorter

import tfproto
from tfproto.messages import CostGraphDef


def inputs(graph: CostGraphDef) -> dict[int, set[int]]:
    """A node waits for its data and for its control inputs. An edge may lead out of the graph."""
    ids = {node.id for node in graph.node}
    return {
        node.id: {*(edge.preceding_node for edge in node.input_info), *node.control_input} & ids
        for node in graph.node
    }


def unlinked_devices(graph: CostGraphDef) -> list[str]:
    """The devices that no edge joins to another one.

    TensorFlow records each device's part alone, with no edge from a send to its receive.
    """
    device = {node.id: node.device for node in graph.node if node.device}
    edges = ((id, source) for id, sources in inputs(graph).items() for source in sources)
    pairs = ({device[id] for id in edge if id in device} for edge in edges)
    linked = {name for pair in pairs if len(pair) > 1 for name in pair}
    names = set(device.values())
    return sorted(names - linked) if len(names) > 1 else []


def critical_path(graph: CostGraphDef) -> list[CostGraphDef.Node]:
    """Raises `graphlib.CycleError` for a graph with a loop, which has no longest path."""
    nodes = {node.id: node for node in graph.node}
    waits_for = inputs(graph)
    finish: dict[int, int] = {}
    previous: dict[int, int | None] = {}
    # Ids are not in the order of the edges.
    for id in TopologicalSorter(waits_for).static_order():
        previous[id] = before = max(waits_for[id], key=finish.__getitem__, default=None)
        finish[id] = nodes[id].compute_cost + (0 if before is None else finish[before])
    path, last = [], max(finish, key=finish.__getitem__, default=None)
    while last is not None:
        path.append(nodes[last])
        last = previous[last]
    return path[::-1]


def main(cost_graph: str) -> None:
    graph = tfproto.load(cost_graph, CostGraphDef)
    try:
        path = critical_path(graph)
    except CycleError:
        raise SystemExit("the graph has a loop, so it has no longest path") from None
    cost, total = (sum(node.compute_cost for node in nodes) for nodes in (path, graph.node))
    print(f"{len(path)} of {len(graph.node)} nodes take {cost:,} of {total:,} microseconds")
    for node in path:
        print(f"{node.compute_cost:>10,}  {node.name!r}")
    if devices := unlinked_devices(graph):
        print(
            "The path is cut wherever data moves between devices, so the true one may be longer. "
            f"No edge leads to another device from {', '.join(map(repr, devices))}."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cost_graph", help="a file with a CostGraphDef")
    try:
        main(**vars(parser.parse_args()))
    except (OSError, ValueError) as error:
        parser.error(str(error))
