"""`Schema.compile` beside Google's compiler."""

import subprocess
from pathlib import Path

import protoc
import pytest

from tfproto import Schema

INCLUDE = [protoc.get_include_protos_path(), Path(__file__).parents[2] / "formats/protos"]


@pytest.mark.parametrize(
    "name",
    [
        "conformance/conformance.proto",
        "conformance/messages/test_messages_proto3.proto",
        "google/protobuf/type.proto",
        "legacy.proto",
    ],
)
def test_source_and_descriptor_set_give_the_same_schema(name, tmp_path):
    flags = ["--include_imports", "--include_source_info", f"--descriptor_set_out={tmp_path}/set"]
    folders = [f"-I{folder}" for folder in INCLUDE]
    subprocess.run([protoc.get_protoc_path(), *flags, *folders, name], check=True)
    compiled = Schema.compile(name, INCLUDE)
    assert Schema.from_descriptor_set((tmp_path / "set").read_bytes()) == compiled


def test_custom_options_compile_with_the_include_folder_of_protoc(tmp_path):
    (tmp_path / "a.proto").write_text(
        'import "google/protobuf/descriptor.proto";'
        "extend google.protobuf.MessageOptions { optional int32 mine = 5000; }"
        "message A { option (mine) = 1; }"
    )
    assert "A" in Schema.compile(tmp_path / "a.proto", INCLUDE)
