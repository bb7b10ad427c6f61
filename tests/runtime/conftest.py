import os
from pathlib import Path

import pytest

from runtime.harness import Builder, Program, target_names


@pytest.fixture(scope="session")
def builder(tmp_path_factory: pytest.TempPathFactory) -> Builder:
    folder = tmp_path_factory.getbasetemp()
    shared_between_workers = "PYTEST_XDIST_WORKER" in os.environ
    return Builder((folder.parent if shared_between_workers else folder) / "runtime")


@pytest.fixture(params=target_names())
def program(request: pytest.FixtureRequest, builder: Builder, tmp_path: Path) -> Program:
    """The scenarios, on each device of this machine and on the stand-in for CUDA."""
    return Program(builder, builder.scenarios(), request.param, tmp_path)


@pytest.fixture
def fake(builder: Builder, tmp_path: Path) -> Program:
    """The scenarios on the stand-in alone."""
    return Program(builder, builder.scenarios(), "fake", tmp_path)
