from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

import tfproto

PROTOS = Path(__file__).parent / "protos"


@pytest.fixture(scope="session")
def schema():
    return tfproto.Schema.compile(["legacy.proto", "frames.proto"], include=[PROTOS])


@pytest.fixture(scope="session")
def google_pool(schema):
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(schema.descriptor_set).file:
        pool.Add(file)
    return pool


@pytest.fixture(scope="session")
def google_type(google_pool):
    """Gives Google's class for the full name of a type in `schema`."""
    return lambda name: message_factory.GetMessageClass(google_pool.FindMessageTypeByName(name))
