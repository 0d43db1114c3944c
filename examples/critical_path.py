"""Find the chain of nodes that bounds a step's time, however many cores run the rest.

Usage: python examples/critical_path.py COST_GRAPH
"""

import argparse
from graphlib import CycleError, TopologicalSorter

import tfproto
from tfproto.messages import CostGraphDef


def critical_path(graph: CostGraphDef) -> list[CostGraphDef.Node]:
    """Raises `graphlib.CycleError` for a graph with a loop, which has no longest path."""
    nodes = {node.id: node for node in graph.node}
    # A node waits for its data and for its control inputs. An edge may lead out of the graph.
    waits_for = {
        id: {*(edge.preceding_node for edge in node.input_info), *node.control_input} & nodes.keys()
        for id, node in nodes.items()
    }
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cost_graph", help="a file with a CostGraphDef")
    try:
        main(**vars(parser.parse_args()))
    except (OSError, ValueError) as error:
        parser.error(str(error))
