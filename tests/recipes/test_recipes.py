"""The scripts in examples/. tests/heavy/tensorflow gives their results to TensorFlow."""

import functools
import random

import pytest

import tfproto
from support.docs import recipe
from support.real_files import FIXTURES
from tfproto import tensors
from tfproto.messages import (
    CostGraphDef,
    FunctionDefLibrary,
    KernelList,
    MetaGraphDef,
    NodeDef,
)
from tfproto.messages.data.model import ModelProto

MODEL = FIXTURES / "saved_model"
KERNELS = KernelList.from_text("""
kernel { op: "Typed" device_type: "GPU"
         constraint { name: "T" allowed_values { list { type: [DT_FLOAT, DT_HALF] } } } }
kernel { op: "Any" device_type: "GPU" }
kernel { op: "Labelled" device_type: "GPU" label: "fast" }
kernel { op: "Everywhere" device_type: "DEFAULT" }
kernel { op: "Elsewhere" device_type: "CPU" }
""")


@pytest.mark.parametrize(
    ("op", "key", "value", "has_kernel"),
    [
        ("Typed", "T", "type: DT_HALF", True),
        ("Typed", "T", "type: DT_INT32", False),
        ("Typed", "T", "list { type: [DT_HALF, DT_FLOAT] }", True),
        ("Typed", "T", "list { type: [DT_HALF, DT_INT32] }", False),
        ("Typed", "T", 'placeholder: "T"', True),
        ("Typed", "other", "i: 1", False),  # The default of T is DT_BOOL.
        ("Any", "T", "type: DT_STRING", True),
        ("Any", "_kernel", 's: "fast"', False),
        ("Labelled", "_kernel", 's: "fast"', True),
        ("Labelled", "T", "type: DT_FLOAT", False),
        ("Everywhere", "T", "type: DT_FLOAT", True),
        ("Elsewhere", "T", "type: DT_FLOAT", False),
        ("helper", "T", "type: DT_FLOAT", True),
    ],
)
def test_which_kernels_fit(op, key, value, has_kernel):
    model = MetaGraphDef.from_text(f"""
    meta_info_def {{ stripped_op_list {{
      op {{ name: "Typed" attr {{ name: "T" default_value {{ type: DT_BOOL }} }} }} }} }}
    graph_def {{ library {{ function {{ signature {{ name: "helper" }}
      node_def {{ op: "{op}" attr {{ key: "{key}" value {{ {value} }} }} }} }} }} }}""")
    missing = recipe("missing_kernels").nodes_without_kernel(model, KERNELS, "GPU")
    assert len(list(missing)) == (not has_kernel)


def test_a_real_model_runs_on_a_cpu_build_but_not_on_its_gpu():
    find = recipe("missing_kernels").nodes_without_kernel
    model, kernels = tfproto.load(MODEL), tfproto.load(FIXTURES / "kernels.pb")
    assert list(find(model, kernels, "CPU")) == []
    missing = {node.op for node in find(model, kernels, "GPU")}
    assert "MatMul" in missing
    assert "NoOp" not in missing


def test_the_critical_path_is_the_longest_in_any_order():
    graph = tfproto.load(FIXTURES / "cost_graph.pb")
    nodes = {node.id: node for node in graph.node}

    def inputs(node):
        return [*node.control_input, *(edge.preceding_node for edge in node.input_info)]

    @functools.cache
    def finish(id):
        return nodes[id].compute_cost + max(map(finish, inputs(nodes[id])), default=0)

    shuffled = graph.with_node(random.Random(0).sample(graph.node, len(nodes)))
    path = recipe("critical_path").critical_path(shuffled)
    assert sum(node.compute_cost for node in path) == max(map(finish, nodes)) > 0
    assert all(path[at - 1].id in inputs(path[at]) for at in range(1, len(path)))


def test_the_critical_path_follows_control_edges():
    graph = CostGraphDef.from_text("""
    node { id: 0 compute_cost: 1 control_input: 2 input_info { preceding_node: 1 } }
    node { id: 1 compute_cost: 2 }
    node { id: 2 compute_cost: 3 control_input: 99 }""")
    assert [node.id for node in recipe("critical_path").critical_path(graph)] == [2, 0]


def test_the_slowest_stage_is_the_one_that_inverts_matrices(capsys):
    model = tfproto.load(FIXTURES / "model_proto.pb")
    recipe("slowest_stage").main(FIXTURES / "model_proto.pb")
    out = capsys.readouterr().out
    assert out.startswith("The slowest stage is 'MapAndBatch'")
    assert f"RAM budget: {model.optimization_params.ram_budget:,} bytes" in out


def test_stages_are_ranked_for_one_output_and_by_their_threads():
    model = ModelProto.from_text("""output: 1
    nodes { key: 1 value { name: "batch" num_elements: 10 processing_time: 20000 } }
    nodes { key: 2 value { name: "map" num_elements: 1000 processing_time: 40000
                           parameters { name: "parallelism" value: 1 state_value: 4 } } }
    nodes { key: 3 value { name: "read" num_elements: 1000 processing_time: 30000 } }""")
    times = recipe("slowest_stage").stage_times(model)
    assert [(time, stage.name) for time, stage in times] == [(3, "read"), (2, "batch"), (1, "map")]


def test_a_signature_is_registered_with_what_it_calls(tmp_path):
    recipe("register_function").main(MODEL, "serving_default", tmp_path / "request.pb")
    request = tfproto.load(tmp_path / "request.pb")
    names = [f.signature.name for f in (request.function_def, *request.library.function)]
    assert [name.rstrip("0123456789") for name in names] == [
        "__inference_signature_wrapper___call___",
        "__inference___call___",
        "__inference_product_",
    ]


def test_a_library_follows_ops_lists_gradients_and_cycles():
    library = FunctionDefLibrary.from_text("""
    function { signature { name: "main" } node_def { op: "direct" }
      node_def { attr { key: "branches" value { list { func { name: "branch" } } } } } }
    function { signature { name: "direct" } node_def { op: "main" } }
    function { signature { name: "branch" }
      node_def { attr { key: "_gradient_op_type" value { s: "Custom" } } } }
    function { signature { name: "slope" } }
    function { signature { name: "custom" } }
    function { signature { name: "unused" } }
    gradient { function_name: "direct" gradient_func: "slope" }
    gradient { function_name: "unused" gradient_func: "slope" }
    registered_gradients { registered_op_type: "Custom" gradient_func: "custom" }""")
    needed = recipe("register_function").register_op(library, "main").library
    assert [f.signature.name for f in needed.function] == ["branch", "custom", "direct", "slope"]
    assert needed.gradient == library.gradient[:1]
    assert needed.registered_gradients == library.registered_gradients


def test_an_edited_model_has_no_devices_and_the_new_constant(tmp_path):
    assert any(node.device for node in tfproto.load(MODEL).find_all(NodeDef))
    recipe("edit_saved_model").main(MODEL, tmp_path / "out", "scale", 10)
    nodes = list(tfproto.load(tmp_path / "out").find_all(NodeDef))
    assert not any(node.device for node in nodes)
    [scale] = [tensors.to_numpy(n.attr["value"].tensor) for n in nodes if n.name == "scale"]
    assert (scale.dtype, scale.tolist()) == ("float32", 10)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"saved_model.pb", "variables"}


@pytest.mark.parametrize(("name", "value"), [("scale", [1, 2]), ("missing", 1)])
def test_a_wrong_edit_writes_nothing(tmp_path, name, value):
    with pytest.raises(ValueError, match=r"shape|no constant"):
        recipe("edit_saved_model").main(MODEL, tmp_path / "out", name, value)
    assert not (tmp_path / "out").exists()
