"""Text and JSON

The peers are Google's `text_format` and `json_format`, upb's own printer (`str(m)`), and
`protobuf-py`. Every side prints a message that it has already parsed, and JSON is printed on one
line. A printer's output counts as equal when it reads back as the same message. The last rows
set a user's copy of the TensorFlow schema beside the bundled one.
"""

from functools import partial

from google.protobuf import descriptor_pb2, json_format, text_format
from protobuf import txtpb

import tfproto
from harness import compare
from peers import REGISTRY
from support import reference
from support.real_files import real_files, sample
from tfproto.messages import GraphDef

SAMPLES = {
    "model_proto.pb": "tensorflow.data.model.ModelProto",
    "register_function_op.pb": "tensorflow.eager.RegisterFunctionOp",
    "run_metadata.pb": "tensorflow.RunMetadata",
    "graph.pb": "tensorflow.GraphDef",
    "kernels.pb": "tensorflow.KernelList",
}
FROM_CORPUS = {
    "graphdef_2015_tensorboard.pbtxt",
    "graphdef_estimator_taxi_tfx.pbtxt",
    "graphdef_frozen_lstm_tf2onnx.pb",
    "oplist_2026_java.pbtxt",
}


def inputs():
    yield from ((sample(name), type_name) for name, type_name in SAMPLES.items())
    for file in real_files("binary", "text"):
        if file.path.name in FROM_CORPUS:
            yield file.path, file.type_name


def file_rows(path, type_name):
    ours = tfproto.message_type(type_name)
    google, buf = reference.google_class(type_name), REGISTRY.message(type_name).type
    message = tfproto.load(path, ours)
    google_message = google.FromString(message.to_bytes())
    buf_message = buf.from_binary(message.to_bytes())
    text = path.read_text("utf-8") if path.suffix == ".pbtxt" else message.to_text()
    line = message.to_json(indent=None)

    def same_message(mine, theirs):
        data = theirs.to_binary() if isinstance(theirs, buf) else theirs.SerializeToString()
        return mine == ours.parse_from(data)

    def row(work, printed, *args, **kwargs):
        size = len(printed.encode())
        shown = f"{size / 1000:.0f} kB" if size > 10_000 else f"{size} B"
        return compare(work, f"{path.stem} ({shown})", *args, **kwargs)

    yield row(
        "parse text",
        text,
        lambda: ours.from_text(text),
        {
            "text_format": lambda: text_format.Parse(text, google()),
            "protobuf-py": lambda: txtpb.message_from_text(buf, text),
        },
        same=same_message,
        goal={"text_format": 40},
    )
    yield row(
        "print text",
        text,
        lambda: message.to_text(),
        {
            "text_format": lambda: text_format.MessageToString(google_message),
            "upb": lambda: str(google_message),
            "protobuf-py": lambda: txtpb.message_to_text(buf_message),
        },
        same=lambda mine, theirs: ours.from_text(mine) == ours.from_text(theirs),
        goal={"text_format": 20, "upb": 2},
    )
    json_goals = {"json_format": 10, "protobuf-py": 3}
    yield row(
        "parse JSON",
        line,
        lambda: ours.from_json(line),
        {
            "json_format": lambda: json_format.Parse(line, google()),
            "protobuf-py": lambda: buf.from_json(line),
        },
        same=same_message,
        goal=json_goals,
    )
    yield row(
        "print JSON",
        line,
        lambda: message.to_json(indent=None),
        {
            "json_format": lambda: json_format.MessageToJson(google_message, indent=None),
            "protobuf-py": lambda: buf_message.to_json(),
        },
        same=lambda mine, theirs: ours.from_json(mine) == ours.from_json(theirs),
        goal=json_goals,
    )


def own_schema_rows():
    files = descriptor_pb2.FileDescriptorSet(file=reference.FILES)
    for file in files.file:
        file.name = f"own/{file.name}"
        file.dependency[:] = [f"own/{name}" for name in file.dependency]
    own = tfproto.Schema.from_descriptor_set(files.SerializeToString())["tensorflow.GraphDef"]
    assert own is not GraphDef
    data = sample("graph.pb").read_bytes()
    for work, run in {
        "own schema: parse binary": lambda type_: type_.parse_from(data).serialized_size,
        "own schema: binary to text": lambda type_: type_.parse_from(data).to_text(),
    }.items():
        yield compare(work, "graph", partial(run, own), {"bundled": partial(run, GraphDef)})


def rows():
    found = [row for path, type_name in inputs() for row in file_rows(path, type_name)]
    works = [row.work for row in found]
    yield from sorted(found, key=lambda row: works.index(row.work))
    yield from own_schema_rows()
