"""The verifier, which keeps a faulty pass from reaching an object."""

import pytest

from kgbuild.ir.build import ONE, ZERO, const, flat_array
from kgbuild.ir.nodes import Assign, Block, Break, For, If, Kernel, Op, Space, Store, Var
from kgbuild.ir.types import F32, I64
from kgbuild.ir.verify import InvalidIR, verify

X, COUNTER = Var("x", F32), Var("i", I64)
A = flat_array("a", F32, Space.PROGRAM)


@pytest.mark.parametrize(
    "stmt",
    [
        Assign(X, ONE),
        Assign(X, Op("add", (X, ONE), F32)),
        Assign(X, Op("no_such_operation", (X,), F32)),
        Store(A, (ZERO, ZERO), X),
        If(ONE, ()),
        For(COUNTER, ZERO, ONE, (Assign(COUNTER, const(5)),)),
        Break("nowhere"),
        Block("outside", (Kernel((), (Break("outside"),)),)),
    ],
)
def test_invalid_statements_are_rejected(stmt):
    with pytest.raises(InvalidIR):
        verify((stmt,))
