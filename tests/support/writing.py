"""Examples written in memory."""

import io

from tfproto import examples, records


def written(columns, **options):
    """The serialized records that `examples.write` makes."""
    stream = io.BytesIO()
    count = examples.write(stream, columns, **options)
    items = list(records.read(io.BytesIO(stream.getvalue())))
    assert len(items) == count
    return items
