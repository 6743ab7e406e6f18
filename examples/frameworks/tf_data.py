"""Reads the logs with tf.data, several files at once. Usage: tf_data.py LOGS"""

import json
import sys

import tensorflow as tf


def read_speeds(path: tf.Tensor) -> tf.data.Dataset:
    return tf.data.experimental.CsvDataset(path, [tf.int64], header=True, select_cols=[1])


files = tf.data.Dataset.list_files(f"{sys.argv[1]}/*.csv")
batches = files.interleave(read_speeds, cycle_length=4, num_parallel_calls=4).batch(256)
speeds = tf.concat([batch for (batch,) in batches], axis=0)
print(json.dumps({"rows": len(speeds), "speed": int(tf.reduce_sum(speeds))}))
