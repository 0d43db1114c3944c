"""Batch-parse TensorFlow's kernel registry, and count its kernels by device.

Usage: python examples/kernels.py [KERNEL_LIST]
"""

import sys
from collections import Counter
from pathlib import Path

import tfproto
from tfproto.messages import KernelDef, KernelList

REGISTRY = Path(__file__).parent.parent / "tests/fixtures/kernels.pb"


def main(path: str | Path = REGISTRY) -> None:
    # One buffer for each kernel, as they would come from a queue or a database.
    blobs = [kernel.to_bytes() for kernel in tfproto.load(path, KernelList).kernel]
    kernels = KernelDef.parse_many(blobs)
    print(f"{len(kernels):,} kernels for {len({kernel.op for kernel in kernels}):,} ops")
    for device, count in Counter(kernel.device_type for kernel in kernels).most_common():
        print(f"{count:>7,} on {device!r}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
