"""The exceptions."""


class Error(Exception):
    """The base of tfproto's own errors."""

    __module__ = "tfproto"


class DecodeError(Error, ValueError):
    """Input that is not valid. An attribute that does not apply is `None`.

    Attributes:
        offset: Where the fault is in binary input, in bytes.
        path: The field at fault, such as `node[3].attr["T"]`.
        line, column: Where the fault is in text or JSON, counted from 1.
        index: Which item of a batch is at fault.
        file: The file at fault.
        record: Which record of that file is at fault, counted from 0.
    """

    __module__ = "tfproto"

    def __init__(
        self,
        message: str,
        *,
        offset: int | None = None,
        path: str | None = None,
        line: int | None = None,
        column: int | None = None,
        index: int | None = None,
        file: str | None = None,
        record: int | None = None,
    ) -> None:
        super().__init__(message)
        self.offset = offset
        self.path = path
        self.line = line
        self.column = column
        self.index = index
        self.file = file
        self.record = record


class TruncatedRecordError(DecodeError):
    """A record file that ends inside a record."""

    __module__ = "tfproto"


class CorruptRecordError(DecodeError):
    """A record whose checksum or framing is wrong."""

    __module__ = "tfproto"


class EncodeError(Error, ValueError):
    """A message that cannot be built or written: too deep, too large, or not complete."""

    __module__ = "tfproto"


class SchemaError(Error, ValueError):
    """A .proto file or a descriptor set that makes no usable schema."""

    __module__ = "tfproto"
