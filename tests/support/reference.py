"""Google's `protobuf` classes for the bundled schema, as an independent reference."""

from importlib import resources

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

DESCRIPTOR_SET = (resources.files("tfproto") / "messages/descriptors.binpb").read_bytes()
FILES = descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTOR_SET).file

# A pool of its own, so that TensorFlow can be imported too.
POOL = descriptor_pool.DescriptorPool()
for _file in FILES:
    POOL.Add(_file)


def google_class(type_):
    """Google's class for a full name, or for a tfproto class or message."""
    name = type_ if isinstance(type_, str) else type_.DESCRIPTOR.full_name
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(name))


def to_google(message):
    return google_class(message).FromString(message.to_bytes())


def type_names():
    """The full name of every bundled message type but the map entries."""

    def below(scope, protos):
        for proto in protos:
            if not proto.options.map_entry:
                yield f"{scope}.{proto.name}"
                yield from below(f"{scope}.{proto.name}", proto.nested_type)

    return [name for file in FILES for name in below(file.package, file.message_type)]
