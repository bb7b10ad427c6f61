"""The instruction sets for which a kernel is built. The runtime takes the best that it can run."""

from dataclasses import dataclass

from kgbuild.analysis import effects
from kgbuild.codegen.cpu.blocking import has_long_loop
from kgbuild.codegen.cpu.function import CpuKernel
from kgbuild.ir.nodes import Body, For, If, Op
from kgbuild.ir.operations import LIBRARY, OWN_ORIGINALS
from kgbuild.ir.walk import expressions, loops, statements

_FUNCTIONS = {*LIBRARY, *OWN_ORIGINALS}
_ARITHMETIC_FOR_WIDE_VECTORS = 24  # real operations in a loop; with fewer, memory sets the pace
# In statements. Beyond these LLVM takes minutes, and a timeout would cost the GPU's kernel too.
_LARGEST_WIDE, _LARGEST_VECTORISED = 3000, 5000


@dataclass(frozen=True)
class Version:
    name: str
    processor: str
    vector_bits: int  # 0: not vectorised
    maths_letter: str = ""  # of the vector function ABI, where glibc has vector maths


BASELINE = Version("baseline", "x86-64-v2", 0)
AVX2 = Version("avx2", "x86-64-v3", 256, "d")
AVX512 = Version("avx512", "x86-64-v4", 512, "e")
NEON = Version("baseline", "generic", 128)


def _is_heavy(body: Body) -> bool:
    real = [e for e in expressions(body) if isinstance(e, Op) and e.type.is_real]
    branches = any(isinstance(stmt, If) for stmt in statements(body))
    weight = sum(_ARITHMETIC_FOR_WIDE_VECTORS if e.name in _FUNCTIONS else 1 for e in set(real))
    return weight * (1 + branches) >= _ARITHMETIC_FOR_WIDE_VECTORS


def _may_vectorise(loop: For, kernel: CpuKernel) -> bool:
    if has_long_loop(loop.body):
        return False
    is_plain = not effects.live_before(loop.body) & effects.assigned(loop.body)
    is_own = has_long_loop((loop,)) and loop.counter != kernel.code.interleaved
    return loop.counter == kernel.code.lanes or (is_own and is_plain)


def versions_for(kernel: CpuKernel, triple: str) -> list[Version]:
    """In the order of `kg_cpu_kernel`. Each costs build time, so only those that pay."""
    if not triple.startswith("x86_64"):
        return [NEON]
    candidates = [loop for loop in loops(kernel.code.body) if _may_vectorise(loop, kernel)]
    size = sum(1 for _ in statements(kernel.code.body))
    if not candidates or not kernel.code.is_threaded or size > _LARGEST_VECTORISED:
        return [BASELINE]
    is_wide = size <= _LARGEST_WIDE and any(_is_heavy(loop.body) for loop in candidates)
    return [BASELINE, AVX2, *[AVX512] * is_wide]
