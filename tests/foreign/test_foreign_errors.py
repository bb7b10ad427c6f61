"""IR that cannot become kernels is one line of error, which names the cause."""

import pytest

from kgbuild.driver.foreign_unit import compile_foreign
from kgbuild.driver.settings import Settings
from support.commands import run, write_files
from support.projects import assert_one_line_error


def kernel(body: str, rest: str = "", parameters: str = "ptr %x") -> str:
    return f"\ndefine void @a_kernel({parameters}) {{\n{body}\nret void\n}}\n{rest}\n"


PANIC = "@_RNvNtCsgEmfK2I1SDS_4core9panicking18panic_bounds_check"
CASES = {
    "2: error: 'a_kernel' calls 'core::panicking::panic_bounds_check', which cannot run": kernel(
        f"call void {PANIC}()", f"declare void {PANIC}()"
    ),
    "calls 'llvm.x86.sse2.pause', which cannot": kernel(
        "call void @llvm.x86.sse2.pause()", "declare void @llvm.x86.sse2.pause()"
    ),
    "calls 'sin', which cannot": kernel("call i32 @sin(ptr %x)", "declare i32 @sin(ptr)"),
    "'far_device', which is not defined in this file": kernel(
        "call void @far_device()", "declare void @far_device()"
    ),
    "'threadIdx_x', which must take no argument": kernel(
        "call float @threadIdx_x()", "declare float @threadIdx_x()"
    ),
    "uses 'total', which is a global variable": kernel(
        "store i32 1, ptr @total", "@total = global i32 0"
    ),
    "'a_kernel' calls through a pointer": kernel("call void %x()"),
    "uses inline assembly": kernel('call void asm sideeffect "nop", ""()'),
    "reals of more than 64 bits": kernel("%v = load volatile x86_fp80, ptr %x"),
    "conversion of wide integers": kernel(
        "%v = load <2 x i128>, ptr %x\n%r = sitofp <2 x i128> %v to <2 x float>\n"
        "store <2 x float> %r, ptr %x"
    ),
    "local array whose size is not": kernel(
        "%a = alloca i8, i32 %n\nstore volatile i8 0, ptr %a", parameters="i32 %n"
    ),
    "follows a pointer that it finds in argument 1": kernel(
        "%p = load ptr, ptr %x\n%q = getelementptr i8, ptr %p, i64 8\nstore i8 0, ptr %q"
    ),
    "parameter 1 of 'a_kernel' has the type <2 x float>": kernel("", parameters="<2 x float> %v"),
    "has 80000 bytes of shared variables": kernel(
        "store volatile i8 0, ptr @big_shared\n%i = load i64, ptr %x\n"
        "%p = getelementptr i8, ptr @big_shared, i64 %i\nstore volatile i8 0, ptr %p",
        "@big_shared = global [10000 x double] zeroinitializer",
    ),
    "'a_kernel' returns a value": "define i32 @a_kernel() {\nret i32 0\n}",
    "no function's name ends in _kernel": "define void @main() {\nret void\n}",
    "not for a 64-bit": 'target triple = "i686-pc-linux-gnu"' + kernel(""),
    ":3: error: LLVM 22 cannot read it: expected instruction opcode": kernel("nonsense"),
    "k.ll: error: LLVM 22 cannot read it": b"BC\xc0\xde" + bytes(range(60)),
    "neither LLVM's text nor its bitcode": b"\x7fELF\0",
}


@pytest.mark.parametrize("message", CASES)
def test_rejected(message, tmp_path, capsys):
    import kgbuild.codegen.foreign.tables  # noqa: F401  (once, and not in every child)

    write_files(tmp_path, {"k.ll": CASES[message]})
    status = compile_foreign(str(tmp_path / "k.ll"), str(tmp_path / "k.s"), Settings())
    assert_one_line_error(status, capsys.readouterr().err, message)
    assert not (tmp_path / "k.s").exists()


def test_the_compiler_names_the_way_to_a_call_and_leaves_no_object(tmp_path):
    rest = "define void @show() {\ncall i32 (ptr, ...) @printf(ptr @text)\nret void\n}\n"
    rest += '@text = global [2 x i8] c"\\0A\\00"\ndeclare i32 @printf(ptr, ...)'
    write_files(tmp_path, {"k.ll": kernel("call void @show()", rest)})
    result = run(["kgen-gfortran", "-c", "k.ll"], tmp_path, check=False)
    message = (
        "k.ll:2: error: 'a_kernel' calls 'show', which calls 'printf', which cannot run on a GPU"
    )
    assert_one_line_error(result.returncode, result.stderr, message)
    assert not (tmp_path / "k.o").exists()
