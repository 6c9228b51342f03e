"""Limits on what a model may ask for. They lie well above real models, and keep a small file from costing much."""

# Bodies of If, Loop and Scan inside one another. Protobuf itself reads only a level or two more.
MAX_SUBGRAPH_DEPTH = 30

# Calls of local functions inside one another; a subgraph on the way counts as a call.
MAX_FUNCTION_DEPTH = 100

# The nodes that all calls of local functions expand to; each KiB of names and attributes counts as one more.
MAX_INLINED_NODES = 1_000_000

# One sparse tensor, once it is made dense.
MAX_DENSIFIED_BYTES = 2 << 30

# A constant is not computed if it, or its inputs together, would take more.
MAX_FOLD_BYTES = 64 << 20
# The same for ops that only ONNX's slow reference implementation can compute.
MAX_REFERENCE_FOLD_BYTES = 1 << 20
# Each fold may grow the weights by this much, which is less than the node that it removes is worth.
FREE_FOLD_GROWTH_BYTES = 256
# What all other folds of a model may add together: so many bytes, and this share of its weights.
FOLD_GROWTH_BYTES = 24 << 10
FOLD_GROWTH_SHARE = 0.005
# A dimension's formula that grows past these becomes an unknown dimension.
MAX_POLYNOMIAL_TERMS = 32
MAX_POLYNOMIAL_DEGREE = 8

# How often the states of one body are worked out afresh. After that, what is known of them only shrinks.
MAX_BODY_INFERENCES = 8

# How often the result of a rewrite may be rewritten in turn, before the rules count as looping.
MAX_REWRITE_GENERATIONS = 200

# What running a model's Loops and Scans on constants may cost in all: nodes evaluated, and bytes that they give.
MAX_LOOP_FOLD_STEPS = 20_000
MAX_LOOP_FOLD_BYTES = 256 << 20
# How many nodes behind an If are tried with each branch's results, to find one that no valid input takes.
MAX_BRANCH_TRIAL_NODES = 96
# A sequence that is cut from one tensor is spelled out as separate tensors only up to this length.
MAX_UNROLLED_SEQUENCE = 1024

# The text of an NNEF graph, and the time and the address space that parsing it and expanding its fragments may take.
MAX_NNEF_TEXT_BYTES = 256 << 20
MAX_NNEF_PARSER_SECONDS = 60
MAX_NNEF_PARSER_BYTES = 2 << 30
# A compressed archive may unpack to this much, plus so many times its own size.
FREE_UNPACKED_BYTES = 256 << 20
MAX_UNPACKED_RATIO = 50
MAX_ARCHIVE_MEMBERS = 200_000
# The elements of a window that NNEF samples by index, each of which costs some nodes.
MAX_SAMPLED_WINDOW = 1024

# A chain of removed no-ops hands its names on, which would take quadratic time without a bound.
MAX_TENSOR_NAMES = 256
