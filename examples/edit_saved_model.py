"""Copy a SavedModel without its devices, and with a new value for one constant.

Usage: python examples/edit_saved_model.py MODEL OUT CONSTANT VALUE
"""

import argparse
import json
import shutil
from pathlib import Path

from numpy.typing import ArrayLike

import tfproto
from tfproto import tensors
from tfproto.messages import NodeDef, SavedModel


def without_devices(model: SavedModel) -> SavedModel:
    """`transform` reaches the nodes inside functions, which are most of a model's."""
    return model.transform(NodeDef, NodeDef.clear_device)


def with_constant(model: SavedModel, name: str, value: ArrayLike) -> SavedModel:
    """Sets each constant of that name, since every trace of a function has its own copy."""

    def is_target(node: NodeDef) -> bool:
        return node.op == "Const" and node.name == name

    def swap(node: NodeDef) -> NodeDef:
        if not is_target(node):
            return node
        old = node.attr["value"].tensor
        new = tensors.from_numpy(value, old.dtype)
        # The shapes of the nodes after it are saved too, and would no longer be true.
        if (shape := tensors.to_numpy(old).shape) != tensors.to_numpy(new).shape:
            raise ValueError(f"the value must have the shape {shape}")
        return node.update(lambda n: n.attr["value"].tensor.set(new))

    if not any(map(is_target, model.find_all(NodeDef))):
        raise ValueError(f"the model has no constant {name!r}; `tfproto info --top 0` lists them")
    return model.transform(NodeDef, swap)


def main(model: str, out: str, constant: str, value: ArrayLike) -> None:
    edited = with_constant(without_devices(tfproto.load(model, SavedModel)), constant, value)
    # The variables and assets stay as they are. The fingerprint is that of the old graph.
    shutil.copytree(model, out, ignore=shutil.ignore_patterns("fingerprint.pb", "saved_model.pb*"))
    tfproto.save(Path(out) / "saved_model.pb", edited)
    print(f"Wrote {out}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a SavedModel's folder")
    parser.add_argument("out", help="a folder that does not exist yet")
    parser.add_argument("constant", help="the name of a Const node")
    parser.add_argument("value", type=json.loads, help="in JSON, such as 10 or [[1, 2], [3, 4]]")
    try:
        main(**vars(parser.parse_args()))
    except (OSError, ValueError) as error:
        parser.error(str(error))
