import functools
import os
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.commands import REPOSITORY  # noqa: E402
from support.devices import available_targets  # noqa: E402
from support.porting import Port, port_and_compare  # noqa: E402

sys.path.append(str(REPOSITORY))  # for `benchmarks`; last, so that the installed package wins


def pytest_configure(config: pytest.Config) -> None:
    # The suite must not depend on the settings of the shell that starts it.
    for name in list(os.environ):
        if name.upper().startswith("KERNELGEN_") and name != "KERNELGEN_FC":
            del os.environ[name]
    os.environ["KERNELGEN_DEBUG"] = "1"
    os.environ["KERNELGEN_CACHE_DIR"] = os.devnull  # no cache
    os.environ["KERNELGEN_SERVER_IDLE"] = "30"  # tests run programs between their builds
    # Without cached bytecode, an editable installation is compiled again for every source.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # PoCL would otherwise compile each kernel again for every shape of launch.
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu") and "cuda" not in available_targets():
        pytest.skip("no CUDA device")


@pytest.fixture
def port(tmp_path: Path) -> Port:
    """Builds a program with and without KernelGen, compares them and checks placement."""
    return functools.partial(port_and_compare, tmp_path)
