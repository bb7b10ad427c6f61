"""C sources under CMake, Meson and by hand."""

import pytest

from kgbuild.driver.commands.inspect import read_records
from support.commands import run, write_files
from support.projects import assert_one_line_error, build_products, files_on_device, remark_ids

SOURCES = {
    "main.c": """\
#include <stdio.h>
#include <stdlib.h>
double element(const double *a, int i);
int main(void) {
  double *a = malloc(5000 * sizeof *a);
  for (int i = 0; i < 5000; i++) a[i] = FACTOR * i;
  printf("%.1f\\n", element(a, 2000));
}
""",
    "element.cpp": """\
extern "C" double element(const double *a, int i) {
  for (int k = 0; k < i; k++) a++;
  return *a;
}
""",
}


def test_cmake_ports_c_and_passes_cxx_through(tmp_path):
    lists = """\
cmake_minimum_required(VERSION 3.19)
project(only_c C CXX)
add_executable(program main.c element.cpp)
target_compile_definitions(program PRIVATE FACTOR=2)
target_compile_options(program PRIVATE -Wall -Wextra -pedantic-errors -Werror -g)
target_precompile_headers(program PRIVATE <stdio.h>)
"""
    write_files(tmp_path, {**SOURCES, "CMakeLists.txt": lists})
    run(
        ["kgbuild", "cmake", "-S.", "-Bbuild", "-GNinja", "-Wk,--kernel-target=cuda,opencl"],
        tmp_path,
    )
    run(["ninja", "-C", "build"], tmp_path)
    assert files_on_device(tmp_path / "build/program") == {"main.c"}
    assert not any("element" in unit.source for unit in read_records(tmp_path / "build/program"))


@pytest.mark.parametrize("is_edited", [False, True])
def test_meson_ports_c_and_settings_rebuild_it(tmp_path, is_edited):
    project = "project('only_c', 'c', 'cpp')\n"
    target = "executable('program', 'main.c', 'element.cpp', c_args: '-DFACTOR=2')\n"
    settings = {"kernelgen.toml": "keep = false\n"}
    write_files(tmp_path, {**SOURCES, **settings, "meson.build": project + target})
    build = tmp_path / "build"
    if is_edited:
        run(["kgbuild", "init", "meson"], tmp_path)
        run(["meson", "setup", "build", "-Dkernelgen=true"], tmp_path)
    else:
        run(["kgbuild", "meson", "setup", "build"], tmp_path)
    run(["ninja"], build)
    assert files_on_device(build / "program") == {"main.c"}
    before = build_products(build)
    run(["ninja"], build)
    assert build_products(build) == before
    (tmp_path / "kernelgen.toml").write_text("exclude = ['main.c']\n")
    run(["ninja"], build)
    assert remark_ids(build / "program", "main.c") == {"excluded"}


@pytest.mark.parametrize("standard", ["c99", "c17"])
def test_strict_standards(port, standard):
    source = """\
#include <stdio.h>
static double a[5000];
int main(void) {
  int asm = 2, typeof = 3;
  for (int i = 0; i < 5000; i++) a[i] = asm * i + typeof;
  printf("%.1f\\n", a[2000]);
}
"""
    port(source, "main.c", flags=[f"-std={standard}", "-pedantic-errors"], device=[5])


def test_the_compilers_own_messages_and_outputs_are_kept(tmp_path):
    write_files(tmp_path, {**SOURCES, "bad.c": "int f(void) { for (;;) return x; }\n"})
    for command in (["-Wall", "-c", "bad.c"], ["-DFACTOR=2", "-E", "main.c"], ["-MM", "main.c"]):
        ours, theirs = (
            run([each, *command], tmp_path, check=False) for each in ("kgen-gcc", "gcc")
        )
        assert (ours.returncode, ours.stdout, ours.stderr) == (
            theirs.returncode,
            theirs.stdout,
            theirs.stderr,
        )


@pytest.mark.parametrize("flag", ["-fwrapv", "-fsingle-precision-constant", "-fshort-enums"])
def test_a_flag_that_changes_the_meaning_leaves_the_file_alone(tmp_path, flag):
    write_files(tmp_path, SOURCES)
    run(["kgen-gcc", flag, "-DFACTOR=2", "-c", "main.c"], tmp_path)
    assert remark_ids(tmp_path / "main.o", "main.c") == {"compiler-flag"}


def test_a_kernel_does_not_outlive_the_library_that_it_took_code_from(tmp_path):
    main = (
        SOURCES["main.c"].replace("FACTOR * i", "scaled(i)").replace("element(a, 2000)", "a[2000]")
    )
    library = """
static double factor = FACTOR;
void set(double value) { factor = value; }
double scaled(double x) { return factor * x; }
"""
    write_files(tmp_path, {"main.c": "double scaled(double);\n" + main, "scaled.c": library})
    shared = ["kgen-gcc", "-O2", "-fPIC", "-shared", "scaled.c", "-o", "libscaled.so"]
    run([*shared, "-DFACTOR=2"], tmp_path)
    run(["kgen-gcc", "main.c", "-L.", "-lscaled", "-Wl,-rpath,$ORIGIN", "-o", "program"], tmp_path)
    assert files_on_device(tmp_path / "program") == {"main.c"}
    run([*shared, "-DFACTOR=3"], tmp_path)
    assert files_on_device(tmp_path / "program", "6000.0") == set()


def test_another_c_compiler_is_an_error(tmp_path):
    result = run(["kgen-gcc", "-c", "main.c"], tmp_path, {"KERNELGEN_CC": "clang"}, check=False)
    assert_one_line_error(result.returncode, result.stderr, "needs gcc")
