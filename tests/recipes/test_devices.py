"""examples/critical_path.py on graphs of several devices."""

import tfproto
from support.docs import recipe
from support.real_files import FIXTURES
from tfproto.messages import CostGraphDef


def test_a_chain_over_two_devices_is_said_to_be_cut(capsys):
    recipe("critical_path").main(FIXTURES / "models/two_devices.pb")
    last = capsys.readouterr().out.splitlines()[-1]
    assert last.startswith("The path is cut")
    assert "CPU:0" in last
    assert "CPU:1" in last


def test_a_whole_path_is_not_said_to_be_cut(capsys, tmp_path):
    joined = CostGraphDef.from_text("""
    node { id: 0 name: "a" device: "CPU" compute_cost: 1 }
    node { id: 1 name: "b" device: "GPU" compute_cost: 2 input_info { preceding_node: 0 } }""")
    tfproto.save(tmp_path / "joined.pb", joined)
    for path in (FIXTURES / "cost_graph.pb", tmp_path / "joined.pb"):
        recipe("critical_path").main(path)
        assert "is cut" not in capsys.readouterr().out
