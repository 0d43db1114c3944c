"""tfproto works beside TensorFlow, whichever is imported first."""

import subprocess
import sys

import pytest

IMPORTS = ["import tensorflow as tf", "from tfproto.messages import GraphDef"]
USE = """
ours = GraphDef(node=[{"name": "a", "op": "NoOp"}])
theirs = ours.to_pb2(tf.compat.v1.GraphDef)
with tf.Graph().as_default() as graph:
    tf.import_graph_def(theirs, name="")
print(GraphDef.from_pb2(graph.as_graph_def()).node == ours.node)
"""


@pytest.mark.parametrize("imports", [IMPORTS, IMPORTS[::-1]], ids=lambda order: order[0])
def test_messages_cross_over(imports):
    program = "\n".join([*imports, USE])
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True\n"
