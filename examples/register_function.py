"""Build the request that registers a SavedModel's function with a remote eager worker.

Usage: python examples/register_function.py MODEL FUNCTION OUT
"""

import argparse

import tfproto
from tfproto.messages import FunctionDefLibrary, MetaGraphDef, NameAttrList, SavedModel
from tfproto.messages.eager import RegisterFunctionOp


def signatures(graph: MetaGraphDef) -> dict[str, str]:
    """The function behind each signature, which is the one that its output node calls."""
    calls = {
        node.name: node.attr["f"].func.name for node in graph.graph_def.node if "f" in node.attr
    }
    return {
        name: calls[node]
        for name, signature in graph.signature_def.items()
        for output in signature.outputs.values()
        if (node := output.name.partition(":")[0]) in calls
    }


def register_op(library: FunctionDefLibrary, name: str) -> RegisterFunctionOp:
    """A function, with every function and gradient that it can reach and no other."""
    functions = {function.signature.name: function for function in library.function}
    gradients = {pair.function_name: pair.gradient_func for pair in library.gradient}
    registered = {g.registered_op_type: g.gradient_func for g in library.registered_gradients}
    reached, pending = {name}, [name]
    while pending:
        function = functions[pending.pop()]
        # A function is used as a node's op, or named in an attribute, as by `While` and `If`.
        used = {node.op for node in function.node_def}
        used |= {reference.name for reference in function.find_all(NameAttrList)}
        used.add(gradients.get(function.signature.name, ""))
        for node in function.node_def:
            if custom := node.attr.get("_gradient_op_type"):
                used.add(registered.get(custom.s.decode(), ""))
        pending += (new := (used & functions.keys()) - reached)
        reached |= new
    needed = FunctionDefLibrary(
        function=[functions[other] for other in sorted(reached - {name})],
        gradient=[pair for pair in library.gradient if pair.function_name in reached],
        registered_gradients=[
            g for g in library.registered_gradients if g.gradient_func in reached
        ],
    )
    return RegisterFunctionOp(function_def=functions[name], library=needed)


def main(model: str, function: str, out: str) -> None:
    graph = tfproto.load(model, SavedModel).meta_graphs[0]
    library = graph.graph_def.library
    names = signatures(graph) | {f.signature.name: f.signature.name for f in library.function}
    if function not in names:
        raise SystemExit(f"the model has no {function!r}, only {list(names)}")
    request = register_op(library, names[function])
    tfproto.save(out, request)
    print(f"{names[function]!r} needs {[f.signature.name for f in request.library.function]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a SavedModel")
    parser.add_argument("function", help="a signature such as serving_default, or a function")
    parser.add_argument("out", help="a .pb, .pbtxt or .json file to write")
    try:
        main(**vars(parser.parse_args()))
    except (OSError, ValueError) as error:
        parser.error(str(error))
