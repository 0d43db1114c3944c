"""The exceptions."""

# Importing `typing` would take longer than importing all of tfproto.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from tfproto._io.detection import Detection

# What to do about an error of some kind, unless the error has a hint of its own.
_HINTS = {
    "changed": "open it again",
    "compressed": "make a plain copy with records.write(copy, records.read(path))",
    "inexact": "convert the column, or pass round_floats=True",
    "unknown_field": "use the binary format, or drop unknown fields with discard_unknown_fields()",
    "unknown_type": "pass its type",
}


class Error(Exception):
    """The base of tfproto's own errors. It prints as its reason, and then its hint.

    Attributes:
        kind: What went wrong, as a word for programs to test, such as `"truncated"`.
        hint: What to do about it, or `None`.
    """

    __module__ = "tfproto"
    kind = "invalid"

    def __init__(self, *args: object, kind: str | None = None, hint: str | None = None) -> None:
        super().__init__(*args)
        self.kind = kind or self.kind
        self.hint = hint or _HINTS.get(self.kind)

    @property
    def reason(self) -> str:
        """What is wrong and where, without the hint."""
        return super().__str__()

    @reason.setter
    def reason(self, reason: str) -> None:
        self.args = (reason,)

    def __str__(self) -> str:
        return f"{self.reason}; {self.hint}" if self.hint else self.reason


class DecodeError(Error, ValueError):
    """Input that is not valid. An attribute that does not apply is `None`.

    Attributes:
        offset: Where the fault is in binary input, in bytes.
        path: The field at fault, such as `node[3].attr["T"]`.
        line, column: Where the fault is in text or JSON, counted from 1.
        index: Which item of a batch is at fault.
        file: The file at fault.
        record: Which record of that file is at fault, counted from 0.
        skipped: How many bytes from `offset` on were passed over to find the next sound record.
        found: What the file seems to be, if that is not what it was read as.
    """

    __module__ = "tfproto"

    def __init__(
        self,
        message: str,
        *,
        kind: str | None = None,
        hint: str | None = None,
        offset: int | None = None,
        path: str | None = None,
        line: int | None = None,
        column: int | None = None,
        index: int | None = None,
        file: str | None = None,
        record: int | None = None,
        skipped: int | None = None,
        found: "Detection | None" = None,
    ) -> None:
        super().__init__(message, kind=kind, hint=hint)
        self.offset = offset
        self.path = path
        self.line = line
        self.column = column
        self.index = index
        self.file = file
        self.record = record
        self.skipped = skipped
        self.found = found


class TruncatedRecordError(DecodeError):
    """A record file that ends inside a record."""

    __module__ = "tfproto"
    kind = "truncated"


class CorruptRecordError(DecodeError):
    """A record whose checksum or framing is wrong."""

    __module__ = "tfproto"
    kind = "corrupt"


class EncodeError(Error, ValueError):
    """A message that cannot be built or written: too deep, too large, or not complete."""

    __module__ = "tfproto"
    kind = "unprintable"


class SchemaError(Error, ValueError):
    """A .proto file or a descriptor set that makes no usable schema."""

    __module__ = "tfproto"
    kind = "invalid_schema"
