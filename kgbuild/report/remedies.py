"""What a user can do about each reason for staying on the host."""

from kgbuild.report.calls import is_c_file
from kgbuild.report.remarks import Verdict

_FOR_VERDICTS = {
    Verdict.ARRAY_DEPENDENCE: "Write the results to a second array, or put a loop over independent"
    " columns or cases around the recurrence.",
    Verdict.SCALAR_DEPENDENCE: "Set the scalar at the start of each iteration, or compute it from"
    " the counter. If it is a running total, move it to a loop of its own.",
    Verdict.EARLY_EXIT: "Let the loop run to its end, and keep the condition in a flag or a"
    " reduction that is tested afterwards.",
    Verdict.CALL: "Build the procedure with KernelGen too, or move the call out of the loop.",
    Verdict.WAITING: "Link with kgen-gfortran, or in a target that KernelGen is enabled for.",
    Verdict.INPUT_OUTPUT: "Move input and output to a loop of their own, or transfer whole arrays"
    " in one statement.",
    Verdict.UNSUPPORTED_STATEMENT: "Move that statement out of the loop, or split the loop there.",
    Verdict.UNSUPPORTED_TYPE: "Move the work on that variable out of the loop, or hold its data in"
    " arrays of integer, logical, real or complex type.",
    Verdict.UNSUPPORTED_INTRINSIC: "Call the intrinsic before the loop, or spell it out as a loop.",
    Verdict.UNKNOWN_SYMBOL: "Compile the module that declares it with the same compiler, and put"
    " its .mod file on the search path.",
    Verdict.DIRECTIVE: "Use a plain PARALLEL DO, or compile this file without -fopenmp and"
    " -fopenacc.",
    Verdict.TOO_SMALL: "Give the loop more work at a time, as by moving the loop around it inside"
    " the procedure.",
    Verdict.TOO_COMPLEX: "Split the loop or its procedure, or raise --time-limit.",
    Verdict.NOT_REPRODUCIBLE: "Build without --reproducible, or move that operation out of the"
    " loop.",
    Verdict.ENSEMBLE: "Remove what the remark names from the experiments, or do not mark the loop"
    " as an ensemble.",
    Verdict.EXCLUDED: "Take it out of the exclusions in the settings.",
    Verdict.COMPILER_FLAG: "Compile this file without that flag.",
    Verdict.INTERNAL_ERROR: "This is a fault in KernelGen: please report it, with the files that"
    " -Wk,--keep leaves.",
}
_FOR_VERDICTS[Verdict.FOLLOWS_DATA] = _FOR_VERDICTS[Verdict.TOO_SMALL]
_BY_ID = {verdict.value: remedy for verdict, remedy in _FOR_VERDICTS.items()}

# The reason and the remedy.
REFUSALS = {
    "overlap": (
        "a written array overlapped another variable",
        "Pass arrays that do not overlap, or copy the input first.",
    ),
    "dependence": (
        "with those offsets or steps its iterations depend on each other",
        _FOR_VERDICTS[Verdict.ARRAY_DEPENDENCE],
    ),
    "shape": (
        "a subscript was out of bounds, or an array's layout was unsuitable",
        "Find the subscript with -fcheck=bounds, and declare the array with its real bounds.",
    ),
    "output": (
        "it prints, and libgfortran was out of reach",
        "Link libgfortran dynamically, or move the output out of the loop.",
    ),
    "assumption": (
        "a switch, a shape or a library was not what its kernels were made for",
        "See the loop's remark for the runs that the host keeps. If a library has changed, link"
        " again.",
    ),
    "narrow": (
        "it had too few iterations to fill a device",
        "Give this loop more iterations, or let the loops inside it do the work.",
    ),
}

_C_FOR_VERDICTS = {
    Verdict.WAITING: "Link with kgen-gcc, or in a target that KernelGen is enabled for.",
    Verdict.UNSUPPORTED_TYPE: "Move the work on that variable out of the loop, or hold its data in"
    " arrays of integers, floats or doubles.",
    Verdict.UNSUPPORTED_INTRINSIC: "Call that function before the loop, or write your own.",
    Verdict.DIRECTIVE: "Use a plain `parallel for`, or compile this file without -fopenmp and"
    " -fopenacc.",
}
_IN_C = {_FOR_VERDICTS[verdict]: remedy for verdict, remedy in _C_FOR_VERDICTS.items()}
_IN_C[REFUSALS["shape"][1]] = (
    "Look for the subscript with -fsanitize=address, and allocate each matrix in one piece."
)


def in_language_of(file: str | None, remedy: str) -> str:
    return _IN_C.get(remedy, remedy) if is_c_file(file) else remedy


def remedy_for(verdict_id: str) -> str:
    return _BY_ID.get(verdict_id, "Restructure the loop so that the reason no longer holds.")
