"""List the ops of a model that have no kernel for a device.

Usage: python examples/missing_kernels.py MODEL KERNEL_LIST DEVICE
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import tfproto
from tfproto import Message
from tfproto.messages import AttrValue, FunctionDef, KernelDef, KernelList, NodeDef, OpDef


def allows(constraint: KernelDef.AttrConstraint, value: AttrValue | None) -> bool:
    """A value that the model does not give, or leaves to a caller, cannot rule a kernel out."""
    kind = value.which_oneof("value") if value else None
    if value is None or kind in (None, "placeholder"):
        return True
    allowed = constraint.allowed_values.list
    if kind == "list":
        return set(value.list.type) <= set(allowed.type)
    return kind in ("type", "s", "i", "b") and value.get_field(kind) in allowed.get_field(kind)


def fits(kernel: KernelDef, attrs: Mapping[str, AttrValue]) -> bool:
    """A labelled kernel is only for nodes that ask for it. One without constraints takes all."""
    label = attrs["_kernel"].s if "_kernel" in attrs else b""
    return kernel.label.encode() == label and all(
        allows(constraint, attrs.get(constraint.name)) for constraint in kernel.constraint
    )


def nodes_without_kernel(model: Message, kernels: KernelList, device: str) -> Iterator[NodeDef]:
    # A kernel for DEFAULT serves every device but those of XLA's compiler.
    devices = {device} if device.endswith("_JIT") else {device, "DEFAULT"}
    by_op = defaultdict(list)
    for kernel in kernels.kernel:
        if kernel.device_type in devices:
            by_op[kernel.op].append(kernel)
    # A SavedModel leaves out attributes that have their default, and lists its ops' definitions.
    defaults = {
        op.name: {attr.name: attr.default_value for attr in op.attr if attr.has_default_value()}
        for op in model.find_all(OpDef)
    }
    functions = {function.signature.name for function in model.find_all(FunctionDef)}
    for node in model.find_all(NodeDef):
        attrs = {**defaults.get(node.op, {}), **node.attr}
        if node.op not in functions and not any(fits(kernel, attrs) for kernel in by_op[node.op]):
            yield node


def main(model: str, kernel_list: str, device: str) -> None:
    kernels = tfproto.load(kernel_list, KernelList)
    devices = sorted({kernel.device_type for kernel in kernels.kernel})
    if device not in devices:
        raise SystemExit(f"the list has no kernel for {device!r}, only for {devices}")
    missing = Counter(
        (node.op, *sorted(f"{key}={a.type!r}" for key, a in node.attr.items() if a.has_type()))
        for node in nodes_without_kernel(tfproto.load(model), kernels, device)
    )
    print(f"{missing.total()} nodes have no kernel for {device}")
    for description, count in missing.most_common():
        print(f"{count:>6}  {' '.join(description).replace('DataType.', '')!r}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a SavedModel, a MetaGraphDef or a GraphDef")
    parser.add_argument("kernel_list", help="the kernels of the TensorFlow that is to run it")
    parser.add_argument("device", help="such as CPU or GPU")
    try:
        main(**vars(parser.parse_args()))
    except (OSError, ValueError) as error:
        parser.error(str(error))
