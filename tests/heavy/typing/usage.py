"""Input for the type checkers. Each must flag exactly the lines that are marked."""

from collections.abc import Mapping
from typing import assert_type

import numpy as np

import tfproto
from tfproto.messages import AttrValue, CostGraphDef, DataType, GraphDef, KernelDef, NodeDef
from tfproto.messages.data.model import AutotuneAlgorithm, ModelProto
from tfproto.messages.eager import CreateContextRequest
from tfproto.messages.google.protobuf import Any


def right(graph: GraphDef) -> None:
    kernel = KernelDef(op="MatMul", priority=np.int32(1)).add_host_memory_arg("a", "b")
    assert_type(kernel.with_device_type("GPU").replace(label="x"), KernelDef)
    assert_type(kernel.constraint, tuple[KernelDef.AttrConstraint, ...])
    assert_type(kernel.to_builder().set_op("Add").clear_label().build(), KernelDef)
    assert_type(KernelDef.new_builder().op, str)
    assert_type(KernelDef.parse_many([b""]), list[KernelDef])
    assert_type(graph.node[0].attr, Mapping[str, AttrValue])
    assert_type(AttrValue(type="DT_FLOAT").list.type, tuple[DataType, ...])
    assert_type(next(graph.find_all(NodeDef)), NodeDef)
    assert_type(graph.update(lambda g: g.node.each().device.set("")), GraphDef)
    assert_type(ModelProto.OptimizationParams().algorithm, AutotuneAlgorithm)
    assert_type(CreateContextRequest(async_=True).with_async(False).async_, bool)
    assert_type(AttrValue().list.f, tfproto.Numbers[float])
    assert_type((AttrValue().list.i[0], AttrValue().list.i[1:]), tuple[int, tuple[int, ...]])
    assert_type(GraphDef(node=[{"name": "a"}, NodeDef.Builder()], versions={}), GraphDef)
    assert_type(NodeDef().put_attr("T", {"type": 1}).with_attr({"N": {"i": 1}}), NodeDef)
    assert_type(graph.to_builder().update(lambda g: g.node.insert(0, {})).build(), GraphDef)
    assert_type(Any.pack(graph).unpack(GraphDef), GraphDef)
    assert_type(tfproto.load("graph.pb", GraphDef), GraphDef)


def wrong(kernel: KernelDef, graph: GraphDef) -> None:
    KernelDef(opp="MatMul")  # flagged
    KernelDef(priority="high")  # flagged
    KernelDef("MatMul")  # flagged
    KernelDef(constraint=[NodeDef()])  # flagged
    KernelDef(constraint=[NodeDef.Builder()])  # flagged
    kernel.with_opp("Add")  # flagged
    kernel.with_op(1)  # flagged
    kernel.add_host_memory_arg(1)  # flagged
    kernel.replace(opp="Add")  # flagged
    kernel.merge(graph)  # flagged
    kernel.op = "Add"  # flagged
    kernel.to_builder().set_opp("Add")  # flagged
    kernel.to_builder().set_priority(1.5)  # flagged
    NodeDef.new_builder().put_attr("T", DataType.DT_FLOAT)  # flagged
    graph.transform(NodeDef, lambda node: node.name)  # flagged
    print(CostGraphDef.Node().host_temp_memory_size)  # flagged
    CostGraphDef.Node().with_host_temp_memory_size(1)  # flagged
