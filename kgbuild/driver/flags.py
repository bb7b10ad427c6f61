"""The one table of gfortran flags that change what a source means."""

import platform
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kgbuild.driver.errors import UnsupportedFlag
from kgbuild.driver.f951 import F951Command
from kgbuild.driver.flang import FlangCommand
from kgbuild.frontend.fortran.options import Automatics, FortranOptions


@dataclass(frozen=True)
class Sets:
    """Sets a field of the state below, to `value` or else to the number in the flag."""

    field: str
    value: bool | int | None = None


@dataclass(frozen=True)
class Checks:
    """Turns on, or with `no-` off, each of the listed checks."""


@dataclass(frozen=True)
class Refuses:
    """Leaves the file to the host."""

    because: str
    keep_layout: bool = False  # static data must not be realigned either


# The others, `mem`, `recursion` and `array-temps`, ask nothing of kernels.
_CHECKS = {
    "bounds": "checks_bounds",
    "do": "checks_do",
    "pointer": "checks_pointers",
    "bits": "checks_bits",
}
_KINDS = Refuses("kernels do not support these kinds")
_LAYOUT = Refuses("it changes the layout of data")
_ARITHMETIC = Refuses("kernels cannot give this arithmetic")

# The first pattern that matches a whole flag applies.
FLAG_TABLE: dict[str, Sets | Checks | Refuses] = {
    r"-ffixed-form": Sets("fixed_form", True),
    r"-ffree-form": Sets("fixed_form", False),
    r"-ffixed-line-length-(none|0)": Sets("fixed_length", 0),
    r"-ffixed-line-length-(\d+)": Sets("fixed_length"),
    r"-ffree-line-length-(none|0)": Sets("free_length", 0),
    r"-ffree-line-length-(\d+)": Sets("free_length"),
    r"-fd-lines-as-code": Sets("d_lines_as_code", True),
    r"-fd-lines-as-comments": Sets("d_lines_as_code", False),
    r"-fdefault-integer-8": Sets("default_integer", 8),
    r"-fdefault-real-8": Sets("default_real", 8),
    r"-fdefault-double-8": Sets("double_stays_8", True),
    r"-fno-automatic|-fmax-stack-var-size=0": Sets("all_saved", True),
    r"-frecursive": Sets("all_recursive", True),
    r"-frealloc-lhs": Sets("realloc_lhs", True),
    r"-fno-realloc-lhs": Sets("realloc_lhs", False),
    r"-std=f95": Sets("fortran_95", True),
    r"-std=.*": Sets("fortran_95", False),
    r"-O[0gsz]": Sets("optimises_for_speed", False),
    r"-O.*": Sets("optimises_for_speed", True),
    r"-finit-(local-zero|real=zero|integer=0|logical=false)": Sets("zeroes_locals", True),
    r"-finit-(integer=.*|logical=true|real=-?inf|character=.*|derived)": Sets("is_linkable", False),
    r"-fno-underscoring|-fsecond-underscore|-ff2c|-fbackslash": Sets("is_linkable", False),
    r"-fopenmp": Sets("openmp", True),
    r"-fopenmp-simd": Sets("openmp_simd", True),
    r"-fopenacc": Sets("openacc", True),
    r"-fcheck=(.*)": Checks(),
    r"-fbounds-check": Sets("checks_bounds", True),
    r"-ffpe-trap=(.*,)?(underflow|denormal|inexact|precision)(,.*)?": Refuses(
        "kernels notice only a NaN or an infinity"
    ),
    r"-ffpe-trap=(.*,)?(invalid|zero|overflow)(,.*)?": Sets("checks_floats", True),
    r"-ftrapv": Refuses("kernels cannot trap"),
    r"-fsanitize=.+": Refuses("kernels are not instrumented", keep_layout=True),
    r"-fprofile-(arcs|generate|use)(=.*)?|-ftest-coverage|-fbranch-probabilities": Refuses(
        "profiles must describe the original code"
    ),
    r"-freal-\d+-real-\d+|-finteger-4-integer-8|-fdefault-real-(10|16)|-fshort-enums": _KINDS,
    r"-flarge-sizes": _KINDS,
    r"-fpack-derived|-fpack-struct(=.*)?|-fno-align-commons": _LAYOUT,
    r"-fno-sign-zero|-frounding-math|-fwrapv": _ARITHMETIC,
    r"-fcoarray=lib": Refuses("coarrays live in another library's memory"),
    r"-fdec(-.*)?|-falternative-parameter-statement|-flogical-abbreviations": Refuses(
        "DEC extensions are not supported"
    ),
    r"-m(16|32|x32)|-mabi=ms": Refuses("only the x86-64 Linux ABI is supported", keep_layout=True),
}


@dataclass(frozen=True)
class _State:
    fixed_form: bool
    fixed_length: int = 72
    free_length: int = 132
    d_lines_as_code: bool = False
    default_integer: int = 4
    default_real: int = 4
    double_stays_8: bool = False
    all_saved: bool = False
    all_recursive: bool = False
    realloc_lhs: bool | None = None
    fortran_95: bool = False
    zeroes_locals: bool = False
    is_linkable: bool = True
    openmp: bool = False
    openmp_simd: bool = False
    openacc: bool = False
    optimises_for_speed: bool = False
    checks_bounds: bool = False
    checks_do: bool = False
    checks_pointers: bool = False
    checks_bits: bool = False
    checks_floats: bool = False


def fortran_options(command: F951Command, reproducible: bool = False) -> FortranOptions:
    state = _read_flags(command)
    source_folder = Path(command.user_source()).parent
    searched = (source_folder, *map(Path, command.values("-I") + command.values("-J")))
    intrinsic = command.values("-fintrinsic-modules-path")
    return FortranOptions(
        fixed_form=state.fixed_form,
        line_length=(state.fixed_length if state.fixed_form else state.free_length) or None,
        d_lines_as_code=state.d_lines_as_code,
        default_integer=state.default_integer,
        default_real=state.default_real,
        default_double=16 if state.default_real == 8 and not state.double_stays_8 else 8,
        all_saved=state.all_saved,
        all_recursive=state.all_recursive,
        realloc_lhs=not state.fortran_95 if state.realloc_lhs is None else state.realloc_lhs,
        zeroes_locals=state.zeroes_locals,
        is_linkable=state.is_linkable and not isinstance(command, FlangCommand),
        openmp=state.openmp,
        openacc=state.openacc,
        reproducible=reproducible,
        checks_bounds=state.checks_bounds,
        checks_do=state.checks_do,
        checks_pointers=state.checks_pointers,
        checks_bits=state.checks_bits,
        checks_floats=state.checks_floats,
        multiplies_powers_out=state.optimises_for_speed,
        include_dirs=(*searched, *(Path(folder.removeprefix("=")) for folder in intrinsic)),
        module_dirs=(Path(), *searched),
        intrinsic_module_dirs=tuple(Path(folder.removeprefix("=")) for folder in intrinsic),
    )


def automatics_of(command: F951Command, options: FortranOptions) -> Automatics:
    names = [flag.name for flag in command.flags]
    is_for_speed = any(name.startswith("-O") for name in names) and options.multiplies_powers_out
    if (
        isinstance(command, FlangCommand)
        or not is_for_speed
        or options.all_saved
        or options.checks_host_code
        or any(name.startswith(("-finit-", "-fmax-stack-var-size=")) for name in names)
    ):
        return Automatics.UNMOVABLE
    levels = [name == "-Ofast" for name in names if name.startswith("-O")]
    asked = [name == "-fstack-arrays" for name in names if name.endswith("stack-arrays")]
    return Automatics.STACK if (asked or levels)[-1] else Automatics.HEAP


def may_realign_statics(command: F951Command) -> bool:
    rules = (_rule_for(flag.name)[0] for flag in command.flags)
    return _targets_x86_64(command) and not any(
        isinstance(rule, Refuses) and rule.keep_layout for rule in rules
    )


def check_flags(command: F951Command) -> None:
    """The refusals of the table hold for C as well."""
    if not _targets_x86_64(command):
        raise UnsupportedFlag("only compilers for x86-64 are supported")
    for flag in command.flags:
        if isinstance(rule := _rule_for(flag.name)[0], Refuses):
            raise UnsupportedFlag(f"{flag.name} is set, and {rule.because}")


def _read_flags(command: F951Command) -> _State:
    check_flags(command)
    state = _State(fixed_form=Path(command.input).suffix.lower() in (".f", ".for", ".ftn"))
    for flag in (*command.flags, *command.form_flags()):
        rule, number = _rule_for(flag.name)
        if isinstance(rule, Sets):
            change: dict[str, Any] = {rule.field: int(number) if rule.value is None else rule.value}
            state = replace(state, **change)
        if isinstance(rule, Checks):
            state = replace(state, **_checks(number))
    if state.openmp_simd and not state.openmp and _has_conditional_lines(command):
        raise UnsupportedFlag("-fopenmp-simd is set, and compilers differ on its `!$` lines")
    return state


def _checks(listed: str) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for word in listed.split(","):
        name = word.removeprefix("no-")
        fields = (field for check, field in _CHECKS.items() if name in (check, "all"))
        changes |= dict.fromkeys(fields, name == word)
    return changes


def _rule_for(flag: str) -> tuple[Sets | Checks | Refuses | None, str]:
    for pattern, rule in FLAG_TABLE.items():
        if match := re.fullmatch(pattern, flag):
            return rule, match[match.lastindex or 0]
    return None, ""


def _has_conditional_lines(command: F951Command) -> bool:
    return bool(re.search(rb"(?m)^([ \t]*!|[cC*])\$[ \t\d&]", command.compiled_text()))


def _targets_x86_64(command: F951Command) -> bool:
    # gcc keeps f951 in TRIPLE/VERSION/, which tells a cross compiler.
    triple = Path(command.program).parent.parent.name
    foreign = re.search(r"-(linux|none|w64)\b", triple) and not re.match(r"x86_64.*-linux", triple)
    return platform.machine() == "x86_64" and not foreign
