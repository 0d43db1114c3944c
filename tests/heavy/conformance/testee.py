"""Answers Google's conformance runner on standard input and output, through the public API.

With `--deterministic`, binary output is encoded afresh. Without it, it echoes the input.
"""

import sys

import protoc

import tfproto

SCHEMA = tfproto.Schema.compile(
    [
        "conformance/conformance.proto",
        "conformance/messages/test_messages_proto2.proto",
        "conformance/messages/test_messages_proto3.proto",
    ],
    include=[protoc.get_include_protos_path()],
)
Request = SCHEMA["conformance.ConformanceRequest"]
Response = SCHEMA["conformance.ConformanceResponse"]


def read(request):
    type_ = SCHEMA[request.message_type]
    match request.which_oneof("payload"):
        case "json_payload":
            lenient = request.test_category.name == "JSON_IGNORE_UNKNOWN_PARSING_TEST"
            return type_.from_json(request.json_payload, ignore_unknown=lenient)
        case "text_payload":
            return type_.from_text(request.text_payload)
        case _:
            return type_.parse_from(request.protobuf_payload)


def write(request, message):
    match request.requested_output_format.name:
        case "JSON":
            return Response(json_payload=message.to_json())
        case "TEXT_FORMAT":
            unknown = "fields" if request.print_unknown_fields else "comments"
            return Response(text_payload=message.to_text(unknown=unknown))
        case _:
            deterministic = "--deterministic" in sys.argv
            return Response(protobuf_payload=message.to_bytes(deterministic=deterministic))


def answer(request):
    try:
        message = read(request)
    except tfproto.DecodeError as error:
        return Response(parse_error=str(error))
    try:
        return write(request, message)
    except tfproto.EncodeError as error:
        return Response(serialize_error=str(error))


def main():
    while header := sys.stdin.buffer.read(4):
        request = Request.parse_from(sys.stdin.buffer.read(int.from_bytes(header, "little")))
        response = answer(request).to_bytes()
        sys.stdout.buffer.write(len(response).to_bytes(4, "little") + response)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
