"""Rewrites what LLVM can compile for a host but not for a GPU, in its own print of a module."""

import re

from kgbuild.frontend.llvm.complex_helpers import with_complex_helpers

_NAME = r'@(?:"[^"]*"|[-\w$.]+)'
_RELATIVE_TABLE = re.compile(rf"(?m)^({_NAME}) = .*constant \[(\d+) x i32\] \[(i32 trunc .*)\].*")
_RELATIVE_ENTRY = r"i32 trunc \(i64 sub \(i64 ptrtoint \((ptr .*?) to i64\), i64 ptrtoint \(ptr "
_CONVERSION = re.compile(
    r"(?m)^(  \S+ = )(?:([su])itofp (?:nneg )?(i128 \S+) to (float|double)"
    r"|fpto([su])i ((float|double) \S+) to i128)\b"
)
_SATURATING = re.compile(r"@llvm\.fpto([su])i\.sat\.i128\.f(32|64)\(")
_TWO_TO_64, _TWO_TO_MINUS_64 = "0x43F0000000000000", "0x3BF0000000000000"


def _function(head: str, *body: str) -> str:
    return "\n  ".join([f"define internal {head} {{", *body]) + "\n}\n"


def _with_plain_tables(text: str) -> str:
    """An optimised table of pointers holds 32-bit distances, which PTX cannot express."""
    for table in _RELATIVE_TABLE.finditer(text):
        name, own = table[1], re.escape(table[1])
        entries = re.findall(rf"{_RELATIVE_ENTRY}{own} to i64\)\) to i32\)", table[3])
        look_up = rf"@llvm\.load\.relative\.(i32|i64)(\(ptr (?:nonnull )?{own},)"
        changed, look_ups = re.subn(look_up, r"@kg.table_entry.\1\2", text)
        uses = re.findall(_NAME, text).count(name)
        if len(entries) == int(table[2]) and uses == 1 + len(entries) + look_ups:
            plain = f"{name} = private constant [{len(entries)} x ptr] [{', '.join(entries)}]"
            text = changed.replace(table[0], plain)
    for type in sorted(set(re.findall(r"@kg\.table_entry\.(i\d+)", text))):
        text += _function(
            f"ptr @kg.table_entry.{type}(ptr %table, {type} %bytes)",
            f"%at = getelementptr i16, ptr %table, {type} %bytes",  # entries are twice as long
            "%entry = load ptr, ptr %at",
            "ret ptr %entry",
        )
    return text


def _from_wide(sign: str, real: str) -> str:
    """Keeps the leading 64 bits, and in the last of them whether any others were set."""
    return _function(
        f"{real} @kg.{sign}i128_to.{real}(i128 %n)",
        f"%is_negative = icmp {sign}lt i128 %n, 0",
        "%minus = sub i128 0, %n",
        "%size = select i1 %is_negative, i128 %minus, i128 %n",
        "%zeros = call i128 @llvm.ctlz.i128(i128 %size, i1 false)",
        "%shift = call i128 @llvm.usub.sat.i128(i128 64, i128 %zeros)",
        "%leading = lshr i128 %size, %shift",
        "%kept = shl i128 %leading, %shift",
        "%is_inexact = icmp ne i128 %kept, %size",
        "%sticky = zext i1 %is_inexact to i64",
        "%narrow = trunc i128 %leading to i64",
        "%bits = or i64 %narrow, %sticky",
        f"%rounded = uitofp i64 %bits to {real}",
        "%exponent = trunc i128 %shift to i32",
        f"%x = call {real} @llvm.ldexp.{_suffix(real)}.i32({real} %rounded, i32 %exponent)",
        f"%negated = fneg {real} %x",
        f"%r = select i1 %is_negative, {real} %negated, {real} %x",
        f"ret {real} %r",
    )


def _to_wide(sign: str, real: str) -> str:
    """It saturates, and makes 0 of a NaN, which also serves where those are undefined."""
    low, high = (-(1 << 127), 1 << 127) if sign == "s" else (0, 1 << 128)
    return _function(
        f"i128 @kg.{sign}i128_from.{real}({real} %given)",
        f"%x = {'fpext' if real == 'float' else 'bitcast'} {real} %given to double",
        "%size = call double @llvm.fabs.f64(double %x)",
        f"%scaled = fmul double %size, {_TWO_TO_MINUS_64}",
        "%upper = call i64 @llvm.fptoui.sat.i64.f64(double %scaled)",
        "%whole = uitofp i64 %upper to double",
        f"%taken = fmul double %whole, {_TWO_TO_64}",
        "%rest = fsub double %size, %taken",
        "%lower = call i64 @llvm.fptoui.sat.i64.f64(double %rest)",
        "%wide_upper = zext i64 %upper to i128",
        "%wide_lower = zext i64 %lower to i128",
        "%shifted = shl i128 %wide_upper, 64",
        "%n = or i128 %shifted, %wide_lower",
        "%minus = sub i128 0, %n",
        "%is_negative = fcmp olt double %x, 0.0",
        "%signed = select i1 %is_negative, i128 %minus, i128 %n",
        f"%is_low = fcmp ole double %x, {low}.0",
        f"%is_high = fcmp oge double %x, {high}.0",
        f"%raised = select i1 %is_low, i128 {low}, i128 %signed",
        f"%r = select i1 %is_high, i128 {high - 1}, i128 %raised",
        "ret i128 %r",
    )


def _suffix(real: str) -> str:
    return "f32" if real == "float" else "f64"


def _with_wide_conversions(text: str) -> str:
    def called(found: re.Match[str]) -> str:
        if found[2]:
            return f"{found[1]}call {found[4]} @kg.{found[2]}i128_to.{found[4]}({found[3]})"
        return f"{found[1]}call i128 @kg.{found[5]}i128_from.{found[7]}({found[6]})"

    text = re.sub(rf"(?m)^declare .*{_SATURATING.pattern}.*", "", _CONVERSION.sub(called, text))
    reals = {"32": "float", "64": "double"}
    text = _SATURATING.sub(lambda found: f"@kg.{found[1]}i128_from.{reals[found[2]]}(", text)
    for sign, way, real in sorted(set(re.findall(r"@kg\.([su])i128_(to|from)\.(\w+)", text))):
        text += (_from_wide if way == "to" else _to_wide)(sign, real)
    return text


def without_host_idioms(text: str) -> str:
    return with_complex_helpers(_with_wide_conversions(_with_plain_tables(text)))
