"""A training graph that fits y = w * x + b."""

import tensorflow.compat.v1 as tf


def build() -> tf.GraphDef:
    with tf.Graph().as_default() as graph:
        x, y = (tf.placeholder(tf.float32, [None], name) for name in "xy")
        w, b = (tf.Variable(0.0, name=name) for name in "wb")
        prediction = tf.add(w * x, b, name="prediction")
        loss = tf.reduce_mean(tf.square(prediction - y), name="loss")
        tf.train.GradientDescentOptimizer(0.5).minimize(loss, name="train")
        tf.global_variables_initializer()
        tf.train.Saver()
    return graph.as_graph_def(add_shapes=True)
