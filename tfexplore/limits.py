"""How much input is accepted. docs/formats.md lists them."""

FILE_BYTES = 2**31 - 1  # protobuf's own limit for one message
UNPACKED_BYTES = 2**31 - 1
NESTING = 100  # of messages, of function calls and of name scopes
IMAGE_PIXELS = 80_000_000
VIEWED_PIXELS = 2_100_000  # the stepper and reports scale a larger photograph down
LOOP_ITERATIONS = 10_000
CONSTANT_BYTES = 2**28  # for a constant that declares more values than it stores
INLINED_OPS = 1_000_000
LISTED_PATHS = 10_000
WORKER_SECONDS = 300.0
