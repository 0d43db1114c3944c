"""Write the bundled descriptor set from TensorFlow's own wheels.

Needs the `tensorflow` dependency group and `tensorflow-serving-api`, on Linux. Rebuild the
extension and run `generate_stubs.py` afterwards.
"""

import importlib
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.internal import decoder

TARGET = Path(__file__).parent.parent / "python/tfproto/messages/descriptors.binpb"

MODULE_PATTERNS = {
    "tensorflow": [
        "core/framework/*_pb2.py",
        "core/protobuf/*_pb2.py",
        "core/example/*_pb2.py",
        "core/util/*_pb2.py",
        "core/grappler/costs/op_performance_data_pb2.py",
        "compiler/xla/tsl/protobuf/*_pb2.py",
        "tsl/profiler/protobuf/xplane_pb2.py",
        "python/keras/protobuf/*_pb2.py",
        "python/training/checkpoint_state_pb2.py",
    ],
    "tensorflow_serving": ["apis/*_pb2.py"],
}
WELL_KNOWN = ["any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers"]
# These have no Python module. A C++ library holds each as a serialized FileDescriptorProto.
LIBRARY_ONLY = [
    "tensorflow/core/protobuf/autotuning.proto",
    "tensorflow/core/protobuf/conv_autotuning.proto",
    "tensorflow/core/protobuf/eager_service.proto",
    "tensorflow/core/protobuf/master.proto",
    "tensorflow/core/protobuf/worker.proto",
    "xla/tsl/protobuf/coordination_service.proto",
    "xla/tsl/protobuf/distributed_runtime_payloads.proto",
]


def package_folder(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise SystemExit(f"{package} is not installed")
    return Path(spec.origin).parent


def root_files() -> Iterator[str]:
    for package, patterns in MODULE_PATTERNS.items():
        folder = package_folder(package)
        for pattern in patterns:
            for path in sorted(folder.glob(pattern)):
                parts = path.relative_to(folder).with_suffix("").parts
                yield importlib.import_module(".".join([package, *parts])).DESCRIPTOR.name
    for name in WELL_KNOWN:
        yield importlib.import_module(f"google.protobuf.{name}_pb2").DESCRIPTOR.name
    yield from LIBRARY_ONLY


def from_libraries(name: str) -> bytes:
    """Cut out the descriptor that starts with `name` and ends with its syntax field."""
    for path in sorted(package_folder("tensorflow").glob("libtensorflow_*.so.2")):
        library = path.read_bytes()
        start = library.find(b"\n" + bytes([len(name)]) + name.encode() + b"\x12")
        if start < 0:
            continue
        end, key = start, 0
        while key >> 3 != descriptor_pb2.FileDescriptorProto.SYNTAX_FIELD_NUMBER:
            key, end = decoder._DecodeVarint(library, end)
            value, end = decoder._DecodeVarint(library, end)
            end += value if key & 7 == 2 else 0
        return library[start:end]
    raise SystemExit(f"{name} is in none of TensorFlow's libraries")


def collect(name: str, files: dict[str, descriptor_pb2.FileDescriptorProto]) -> None:
    """Add a file to `files` after its imports."""
    if name in files:
        return
    try:
        data = descriptor_pool.Default().FindFileByName(name).serialized_pb
    except KeyError:
        data = from_libraries(name)
    file = descriptor_pb2.FileDescriptorProto.FromString(data)
    for dependency in file.dependency:
        collect(dependency, files)
    for unused in ("source_code_info", "options", "service"):
        file.ClearField(unused)
    files[name] = file


def main() -> None:
    files: dict[str, descriptor_pb2.FileDescriptorProto] = {}
    for name in list(root_files()):
        collect(name, files)
    TARGET.write_bytes(descriptor_pb2.FileDescriptorSet(file=files.values()).SerializeToString())
    print(f"wrote {len(files)} files to {TARGET.name}")


if __name__ == "__main__":
    main()
