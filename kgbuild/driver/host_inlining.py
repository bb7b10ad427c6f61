"""Notices procedures that gfortran inlined in the plain build, but not once they held launches."""

import re
from collections.abc import Callable

from kgbuild.driver.f951 import Flag

# gcc's own limits are 15 at -O2 and 30 at -O3. A site's gate and launch count about 25.
WIDER_LIMIT = "--param=max-inline-insns-auto=100"

_DEFINED = re.compile(r'^\t\.type\s+"?([\w$]+)[\w$.]*"?, @function', re.MULTILINE)
_CALLED = re.compile(r'^\t(?:call|jmp)\s+"?([\w$]+)', re.MULTILINE)


def has_lost_inlining(plain: str, host: str) -> bool:
    called = set(_CALLED.findall(host)) - set(_CALLED.findall(plain))
    return any("kgq_" not in name for name in called.intersection(_DEFINED.findall(host)))


def keeping_inlining(compile_with: Callable[[list[Flag]], str], plain: str) -> str:
    """The host's assembly. `compile_with` puts the flags that it is given before the user's."""
    host = compile_with([])
    return compile_with([Flag(WIDER_LIMIT)]) if has_lost_inlining(plain, host) else host
