"""Large real messages, which TensorFlow makes on first use and `target/` keeps."""

import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "target/bench-models"


def frozen_mobilenet() -> bytes:
    """A `GraphDef` of 14 MB that is mostly weights."""
    import keras
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    model = tf.function(keras.applications.MobileNetV2(weights=None))
    function = model.get_concrete_function(tf.TensorSpec([1, 224, 224, 3]))
    return convert_variables_to_constants_v2(function).graph.as_graph_def().SerializeToString()


def transformer() -> bytes:
    """A `SavedModel` whose nodes are nearly all in functions."""
    import keras

    tokens = keras.Input([128], dtype="int32")
    x = keras.layers.Embedding(1000, 32)(tokens)
    for _ in range(12):
        x = keras.layers.LayerNormalization()(x + keras.layers.MultiHeadAttention(4, 8)(x, x))
        x = x + keras.layers.Dense(32)(keras.layers.Dense(64, activation="gelu")(x))
    with tempfile.TemporaryDirectory() as folder:
        keras.Model(tokens, x).export(folder, verbose=False)
        return Path(folder, "saved_model.pb").read_bytes()


def model(make) -> bytes:
    """The result of one of the functions above. TensorFlow stays out of the timed process."""
    path = FOLDER / f"{make.__name__}.pb"
    if not path.exists():
        subprocess.run([sys.executable, __file__, make.__name__], check=True)
    return path.read_bytes()


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / f"{sys.argv[1]}.pb").write_bytes(globals()[sys.argv[1]]())
