"""Limits on what a model may ask for. They lie well above real models, and keep a small file from costing much."""

# Bodies of If, Loop and Scan inside one another. Protobuf itself reads only a level or two more.
MAX_SUBGRAPH_DEPTH = 30

# Calls of local functions inside one another; a subgraph on the way counts as a call.
MAX_FUNCTION_DEPTH = 100

# The nodes that all calls of local functions expand to; each KiB of names and attributes counts as one more.
MAX_INLINED_NODES = 1_000_000

# One sparse tensor, once it is made dense.
MAX_DENSIFIED_BYTES = 2 << 30
