"""What compilers write only for hosts gives, in a kernel, what gcc's own runtime library gives."""

from kgbuild.driver.commands.inspect import read_records
from support.commands import run, write_files
from support.devices import available_targets
from support.porting import assemble_ptx, run_on


def kernel(name, inputs, outputs):
    """Thread i reads `%a` and so on at place i of the first array, and fills that of the second."""
    lines = ["%i = call i64 @blockIdx_x()"]
    for n, type in enumerate(inputs):
        lines.append(f"%in{n} = getelementptr [{len(inputs)} x {type}], ptr %x, i64 %i, i64 {n}")
        lines.append(f"%{'abcd'[n]} = load {type}, ptr %in{n}, align 4")
    for n, (type, value) in enumerate(outputs):
        lines.append(f"%out{n} = getelementptr [{len(outputs)} x i128], ptr %y, i64 %i, i64 {n}")
        lines += [f"%r{n} = {value}", f"store {type} %r{n}, ptr %out{n}, align 8"]
    return f"define void @{name}_kernel(ptr %x, ptr %y) {{\n" + "\n".join(lines) + "\nret void\n}"


def complex_kernel(real, letter, pair):
    names = [f"@__{name}{letter}c3" for name in ("mul", "div")]
    arguments = ", ".join(f"{real} noundef %{x}" for x in "abcd")
    calls = [(pair, f"tail call {pair} {name}({arguments})") for name in names]
    declared = [f"declare {pair} {name}({', '.join([real] * 4)})" for name in names]
    return "\n".join([kernel(real, [real] * 4, calls), *declared])


def distance(target):
    ends = (f"i64 ptrtoint (ptr {each} to i64)" for each in (target, "@reltable"))
    return f"i32 trunc (i64 sub ({', '.join(ends)}) to i32)"


INTEGER_RESULTS = [("i128", f"{op} i128 %a, %b") for op in ("udiv", "urem", "sdiv", "srem")]
INTEGER_RESULTS += [(t, f"{s}itofp i128 %a to {t}") for t in ("double", "float") for s in "us"]
REAL_RESULTS = [("i128", f"call i128 @llvm.fpto{s}i.sat.i128.f64(double %a)") for s in "us"]
REAL_RESULTS += [("float", "fptrunc double %b to float"), ("i128", "fptosi float %r2 to i128")]
TABLE_RESULTS = [
    ("i64", "shl i64 %i, 2"),
    ("ptr", "call ptr @llvm.load.relative.i64(ptr @reltable, i64 %r0)"),
    ("i8", "load i8, ptr %r1"),
]
TARGETS = ("@one", "@two", "getelementptr inbounds (i8, ptr @two, i64 2)")
IR = f"""
declare i64 @blockIdx_x()
@one = private constant [3 x i8] c"on@"
@two = private constant [3 x i8] c"Two"
@reltable = private unnamed_addr constant [3 x i32] [{", ".join(map(distance, TARGETS))}], align 4
{kernel("integer", ["i128"] * 2, INTEGER_RESULTS)}
{kernel("real", ["double"] * 2, REAL_RESULTS)}
{kernel("table", [], TABLE_RESULTS)}
{complex_kernel("double", "d", "{ double, double }")}
{complex_kernel("float", "s", "<2 x float>")}
"""

MAIN = r"""
#include <complex.h>
#include <float.h>
#include <kernelgen.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef unsigned __int128 U;
typedef __int128 S;
enum { VALUES = 9, N = VALUES * VALUES * VALUES * VALUES };
static union { U u; S s; double d; float f; double complex zd; float complex zf; char c; } y[8 * N];

#define CHECK(test) ((test) ? (void)0 : (printf("%d: " #test "\n", i), exit(2)))
#define RUN(name, count, x) \
    kg_run_kernel(#name "_kernel", (kg_size3){count, 1, 1}, (kg_size3){1, 1, 1}, \
                  (kg_argument[]){kg_array(x, sizeof x), kg_array(y, sizeof y)}, 2)

static U any(void) {
    U n = 0;
    for (int i = 0; i < 8; i++) n = n << 16 ^ rand();
    n = n >> rand() % 128 | 2;
    return rand() % 2 ? n : -n;
}

static int agree(long double complex z, long double complex w, double epsilon) {
    if (!isfinite(cabsl(w)))
        return isinf(cabsl(z)) == isinf(cabsl(w)) && !isfinite(cabsl(z));
    return cabsl(z - w) <= 4 * epsilon * cabsl(w);
}

#define COMPLEX(T, z, make, large, epsilon) \
    static T T##s[N][4]; \
    T T##_values[VALUES] = {0, 1.1, -3.7, large, -1 / large, INFINITY, -INFINITY, NAN, 7}; \
    for (int i = 0; i < N; i++) \
        for (int k = 0, rest = i; k < 4; k++, rest /= VALUES) \
            T##s[i][k] = T##_values[rest % VALUES]; \
    RUN(T, N, T##s); \
    for (int i = 0; i < N; i++) { \
        T complex a = make(T##s[i][0], T##s[i][1]), b = make(T##s[i][2], T##s[i][3]); \
        T complex quotient = (long double complex)a / b; \
        CHECK(agree(y[2 * i].z, a * b, epsilon)); \
        CHECK(agree(y[2 * i + 1].z, quotient, epsilon)); \
    }

int main(void) {
    static U n[N][2];
    static double x[N][2];
    for (int i = 0; i < N; i++) {
        n[i][0] = i < 128 ? ((U)1 << 127 | (U)1 << 74 | 1) >> i : any(), n[i][1] = any();
        x[i][0] = ldexp((S)any(), rand() % 9 - 4), x[i][1] = (S)any() / 3.;
    }
    RUN(integer, N, n);
    for (int i = 0; i < N; i++) {
        U a = n[i][0], b = n[i][1];
        CHECK(y[8 * i].u == a / b && y[8 * i + 1].u == a % b);
        CHECK(y[8 * i + 2].s == (S)a / (S)b && y[8 * i + 3].s == (S)a % (S)b);
        CHECK(y[8 * i + 4].d == (double)a && y[8 * i + 5].d == (double)(S)a);
        CHECK(y[8 * i + 6].f == (float)a && y[8 * i + 7].f == (float)(S)a);
    }
    x[0][0] = NAN, x[1][0] = INFINITY;
    RUN(real, N, x);
    for (int i = 0; i < N; i++) {
        double a = isnan(x[i][0]) ? 0 : x[i][0];
        S most = (U)-1 / 2;
        CHECK(y[4 * i].u == (a < 0 ? 0 : a >= 0x1p128 ? (U)-1 : (U)a));
        CHECK(y[4 * i + 1].s == (a < -0x1p127 ? -most - 1 : a >= 0x1p127 ? most : (S)a));
        CHECK(y[4 * i + 3].s == (S)(float)x[i][1]);
    }
    COMPLEX(double, zd, CMPLX, 1e200, DBL_EPSILON)
    COMPLEX(float, zf, CMPLXF, 1e30f, FLT_EPSILON)
    RUN(table, 3, x);
    printf("%c%c%c\n", y[2].c, y[5].c, y[8].c);
}
"""


def test_wide_integers_complex_helpers_and_relative_tables(tmp_path):
    write_files(tmp_path, {"k.ll": IR, "main.c": MAIN})
    run(["kgen-gcc", "-Wk,--exclude=/*.c", "main.c", "k.ll", "-o", "main"], tmp_path)
    assemble_ptx([unit for unit in read_records(tmp_path / "main") if unit.ptx], tmp_path)
    for target in {"cpu", *available_targets()} - {"opencl"}:
        result, profile = run_on(target, tmp_path / "main")
        assert (result.returncode, result.stdout, result.stderr) == (0, "oTo\n", "")
        assert [site["runs"][target] for site in profile["sites"]] == [1] * 5
