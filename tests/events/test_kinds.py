"""Which series a log's values belong to. The names are those of TensorBoard's plugins."""

import io

import pyarrow as pa

from tfproto import events, records, tensors
from tfproto.messages import Event, HistogramProto, Summary, SummaryMetadata, TaggedRunMetadata


def plugin(name):
    return SummaryMetadata(plugin_data=SummaryMetadata.PluginData(plugin_name=name))


def log(*items):
    """A dict is a value of a summary, whose step is its place."""
    stream = io.BytesIO()
    with records.Writer(stream) as writer:
        for step, item in enumerate(items):
            if isinstance(item, dict):
                item = Event(summary=Summary(value=[Summary.Value(**{"tag": "a"} | item)]))
            writer.write(item.with_step(step))
    return io.BytesIO(stream.getvalue())


def series(*items):
    return [found[1:] for found in events.series(log(*items))]


def tensor(value, **more):
    return {"tensor": tensors.from_numpy(value), **more}


def test_tensors_without_metadata_continue_a_series_of_simple_values():
    items = [{"simple_value": 1}, tensor(2.0), tensor(3.0, metadata=SummaryMetadata())]
    assert pa.table(events.scalars(log(*items)))["value"].to_pylist() == [1, 2, 3]
    assert series(*items) == [("a", "scalars", 3, 2, 3)]


def test_they_continue_the_other_old_forms_too():
    assert series({"histo": HistogramProto()}, tensor(2.0)) == [("a", "histograms", 2, 1, None)]
    assert series({"image": Summary.Image()}, tensor(["1"])) == [("a", "images", 2, 1, None)]


def test_metadata_may_come_before_the_first_value():
    assert series({"metadata": plugin("scalars")}, tensor(2.0)) == [("a", "scalars", 1, 1, 2)]


def test_a_tensor_that_nothing_calls_a_scalar_need_not_be_one():
    found = series({"simple_value": 1}, tensor("text"))
    assert found == [("a", "", 1, 1, None), ("a", "scalars", 1, 0, 1)]


def test_hparams_graphs_and_run_metadata_are_listed():
    items = [
        {"tag": "_hparams_/experiment", "metadata": plugin("hparams")},
        Event(graph_def=b""),
        Event(tagged_run_metadata=TaggedRunMetadata(tag="step2")),
    ]
    assert series(*items) == [
        ("__run_graph__", "graphs", 1, 1, None),
        ("_hparams_/experiment", "hparams", 1, 0, None),
        ("step2", "graph_tagged_run_metadata", 1, 2, None),
    ]
    assert len(events.scalars(log(*items))) == 0


def test_a_tag_of_two_kinds_is_two_series():
    found = series({"simple_value": 1}, {"histo": HistogramProto()}, {"simple_value": 3})
    assert found == [("a", "histograms", 1, 1, None), ("a", "scalars", 2, 2, 3)]
