"""Scalar types."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Type:
    kind: Literal["int", "real", "bool"]
    size: int  # in bytes

    @property
    def bits(self) -> int:
        return 8 * self.size

    @property
    def is_int(self) -> bool:
        return self.kind == "int"

    @property
    def is_real(self) -> bool:
        return self.kind == "real"

    def __str__(self) -> str:
        return {"int": f"i{self.bits}", "real": f"f{self.bits}", "bool": "bool"}[self.kind]


BOOL = Type("bool", 1)
I8, I32, I64 = (Type("int", size) for size in (1, 4, 8))
F32, F64 = Type("real", 4), Type("real", 8)
