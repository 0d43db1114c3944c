"""Arrays of every dtype that a tensor can have."""

import ml_dtypes
import numpy as np

DTYPE_NAMES = [
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (2, 4, 8, 16, 32, 64)),
    *(f"float8_{kind}" for kind in ("e5m2", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2fnuz")),
    *("float4_e2m1fn", "bfloat16", "float16", "float32", "float64", "complex64", "complex128"),
    *("bool", "object"),
]


def random_array(name, shape):
    rng, dtype = np.random.default_rng(0), np.dtype(getattr(ml_dtypes, name, name))
    size = int(np.prod(shape))
    if name == "object":
        values = np.array([rng.bytes(rng.integers(4)) + b"\0" for _ in range(size)], object)
    elif "int" in name:
        limits, wide = ml_dtypes.iinfo(dtype), np.uint64 if name[0] == "u" else np.int64
        values = rng.integers(limits.min, limits.max, size, wide, endpoint=True)
    elif name == "bool":
        values = rng.random(size) < 0.5
    else:
        values = rng.normal(size=size) + (1j * rng.normal(size=size) if dtype.kind == "c" else 0)
    return values.astype(dtype).reshape(shape)
