"""Limits on the size of inputs, which users may change. docs/formats.md lists them."""

FILE_BYTES = 2**31 - 1  # protobuf's own limit for one message
UNPACKED_BYTES = 2**31 - 1
NESTING = 100  # the depth of protobuf messages, of function calls and of name scopes
IMAGE_PIXELS = 80_000_000
VIEWED_PIXELS = 2_100_000  # Viewers keep a smaller copy of a larger image. The pipeline still runs at full size.
DATASET_BYTES = 2**31  # for the samples that are read from a tf.data Dataset
DATASET_GRAPH_BYTES = 2**25  # The graph of a Dataset has only the first elements of a larger from_tensor_slices.
DATASET_SAMPLES = 10_000  # for a Dataset whose length is unknown
ENDLESS_DATASET_SAMPLES = 1_000  # for a Dataset that repeats forever
LOOP_ITERATIONS = 10_000
CONSTANT_BYTES = 2**28  # for a constant that declares more values than it stores
INLINED_OPS = 1_000_000
LISTED_PATHS = 10_000
WORKER_SECONDS = 300.0
