"""The operations that an `Op` may name."""

COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})
MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}

ONLY_IN_C = ("exp2", "expm1", "log2", "log1p", "cbrt")

# Named as in C's maths library, with their number of arguments.
LIBRARY = {
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan"), 1),
    **dict.fromkeys(("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"), 1),
    **dict.fromkeys(("exp", "log", "log10", "erf", "erfc", "tgamma", "lgamma"), 1),
    **dict.fromkeys(ONLY_IN_C, 1),
    **dict.fromkeys(("atan2", "pow", "hypot", "fmod", "nextafter"), 2),
}

# Those that `kgbuild/maths` defines, with the name of the operation that uses that definition.
PORTABLE = {
    name: f"portable_{name}"
    for name in (
        *("exp", "log", "log10", "pow", "sinh", "cosh", "tanh"),
        *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    )
}
# Those that it defines again for a device's real64.
FUSED = {name: f"fused_{name}" for name in ("exp", "log", "pow")}
OWN_ORIGINALS = {own: name for name, own in (*PORTABLE.items(), *FUSED.items())}

# Exact on every target. `round` takes halves away from zero.
EXACT_REAL = {"sqrt": 1, "floor": 1, "ceil": 1, "trunc": 1, "round": 1, "copysign": 2, "fma": 3}

# Arguments and result have one type. `div` and `rem` truncate; real `min` and `max` skip a NaN.
# Shifts are by less than the width, and `shr` fills with zeros.
UNIFORM = {
    **dict.fromkeys(("add", "sub", "mul", "div", "rem", "min", "max"), 2),
    **dict.fromkeys(("and", "or", "bit_and", "bit_or", "bit_xor", "shl", "shr", "sar"), 2),
    **dict.fromkeys(("neg", "abs", "not", "popcount", "leading_zeros"), 1),
    # These give their argument, and mark it for `transform/ordering` and `transform/portable`.
    **dict.fromkeys(("in_order", "varying"), 1),
    **LIBRARY,
    **{own: LIBRARY[name] for own, name in OWN_ORIGINALS.items()},
    **EXACT_REAL,
}

LARGEST_TEAM = 256  # what `threads` can be

# Only in kernels, with their number of arguments.
THREAD_QUERIES = dict.fromkeys(
    ("thread", "threads", "block_x", "block_y", "block_z", "blocks_x", "blocks_y", "blocks_z"), 0
)

ARITY = {
    **UNIFORM,
    **dict.fromkeys(COMPARISONS, 2),
    **THREAD_QUERIES,
    "select": 3,
    "cast": 1,
    "narrow": 1,  # a cast of an integer that is known to fit
    "bitcast": 1,
    "powi": 2,  # to a 64-bit integer power
    "ldexp": 2,  # times two to a 32-bit integer power
    "peek": 1,  # what is at an address; only in launchers
    "address": 1,  # of a `Load`, which is not performed; only in launchers
    # Adds to the 64-bit element that a `Load` names, atomically, and gives its old value.
    # Only as the whole value of an `Assign`.
    "fetch_add": 2,
}

ASSOCIATIVE = frozenset(
    {"add", "mul", "min", "max", "and", "or", "ne", "bit_and", "bit_or", "bit_xor"}
)
