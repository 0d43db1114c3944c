"""tfproto's specs as TensorFlow's, and TensorFlow's results as tfproto's. It needs TensorFlow."""

import tensorflow as tf

from tfproto.examples import FixedLenFeature, Ragged, VarLenFeature

DTYPES = {"int64": tf.int64, "float32": tf.float32, "bytes": tf.string}


def tf_feature(feature):
    dtype = DTYPES[feature.dtype]
    if isinstance(feature, VarLenFeature):
        return tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int64)
    if isinstance(feature, FixedLenFeature):
        return tf.io.FixedLenFeature(feature.shape, dtype, feature.default_value)
    options = feature.allow_missing, feature.default_value
    return tf.io.FixedLenSequenceFeature(feature.shape, dtype, *options)


def tf_spec(spec):
    return {name: tf_feature(feature) for name, feature in spec.items()}


def plain(value):
    """A ragged tensor as a `Ragged` of plain ones."""
    if isinstance(value, tf.RaggedTensor):
        return Ragged(plain(value.values), value.row_splits)
    return value


def to_numpy(value):
    if isinstance(value, dict):
        return {name: to_numpy(plain(tensor)) for name, tensor in value.items()}
    if isinstance(value, Ragged):
        return Ragged(*map(to_numpy, value))
    # TensorFlow's quickest way out: unlike `numpy()`, it does not copy numbers.
    return value._numpy()
