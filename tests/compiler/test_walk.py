from kgbuild.ir.build import ZERO, add, flat_array, fresh, op, select
from kgbuild.ir.nodes import Load, Space
from kgbuild.ir.types import I64
from kgbuild.ir.walk import rewrite


def test_a_rule_is_not_applied_again_to_what_folding_leaves():
    i, j, k = (fresh(name, I64) for name in "ijk")
    swapped = {i: j, j: i, k: ZERO}
    assert rewrite(add(i, k), lambda expr: swapped.get(expr, expr)) == j

    a, b, c, d = (Load(flat_array(name, I64, Space.PROGRAM), (i,)) for name in "abcd")
    moved = {a: c, b: c, c: d}
    assert rewrite(select(op("gt", i, 0), a, b), lambda expr: moved.get(expr, expr)) == c
