"""Builds the runtime from its sources with the C programs that test it, and runs them."""

import fcntl
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from support.commands import REPOSITORY, Completed, run
from support.devices import device_targets
from support.placement import Profile, read_profile

RUNTIME = REPOSITORY / "kgbuild" / "runtime"
PROGRAMS = Path(__file__).parent / "programs"
CC = [os.environ.get("CC", "gcc"), "-std=c11", "-D_GNU_SOURCE", "-g1", f"-I{RUNTIME}"]
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
SCENARIOS = ["main", "launcher", "residency", "choices", "system", "pressure", "stress", "followed"]
SCENARIOS += ["logged", "compiling", "recurring"]

PARALLEL_SITE, SERIAL_SITE, SUM_SITE, TWO_KERNEL_SITE, FOLLOWED_SITE = 10, 20, 30, 40, 50
LOGGED_SITE = 60


def target_names() -> list[str]:
    return [*device_targets(), "fake"]


def _variable(setting: str) -> str:
    is_short = setting.islower() and not setting.startswith("kernelgen")
    return f"KERNELGEN_{setting.upper()}" if is_short else setting


class Builder:
    """Builds each product once a session, however many workers ask."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _once(self, name: str, product: str, build: Callable[[Path], object]) -> Path:
        folder = self._folder / name
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / product).exists():
                build(folder)
        return folder / product

    def _archive(self, name: str, sources: Sequence[Path], flags: Sequence[str]) -> Path:
        def build(folder: Path) -> None:
            run([*CC, *WARNINGS, "-O2", "-fPIC", *flags, "-c", *sources], folder)
            run(["ar", "rcs", "lib.a", *sorted(folder.glob("*.o"))], folder)

        return self._once(name + "".join(flags), "lib.a", build)

    def runtime(self, flags: Sequence[str] = ()) -> list[str]:
        """The arguments that link it."""
        sources = sorted(RUNTIME.glob("*.c"))
        archive = self._archive("runtime", sources, ["-fvisibility=hidden", *flags])
        return ["-Wl,-u,kg_site_begin", str(archive), "-ldl", "-lpthread"]

    def link(self, name: str, sources: Sequence[str], arguments: Sequence[str]) -> Path:
        paths = [PROGRAMS / f"{source}.c" for source in sources]
        command = [*CC, *WARNINGS, "-O1", *paths, *arguments, "-lm", "-o", name]
        return self._once(name, name, lambda folder: run(command, folder))

    def scenarios(self, flags: Sequence[str] = (), runtime_flags: Sequence[str] = ()) -> Path:
        name = "scenarios" + "".join(flags).replace("/", "")
        return self.link(name, SCENARIOS, [*flags, *self.runtime(runtime_flags)])

    def stand_in(self, source: str, library: str) -> Path:
        return self.link(library, [source], ["-O2", "-shared", "-fPIC", "-Wno-unused-parameter"])


@dataclass(frozen=True)
class Outcome:
    process: Completed
    profile: Profile

    def runs(self, line: int) -> dict[str, int]:
        """How often a site ran on the "host" and on a "device"."""
        (site,) = (site for site in self.profile["sites"] if site["line"] == line)
        runs = site["runs"]
        return {"host": runs["host"], "device": runs["cuda"] + runs["opencl"]}

    def __getitem__(self, counter: str) -> int:
        return int({**self.profile["transfers"], **self.profile["device"]}[counter])


@dataclass(frozen=True)
class Program:
    builder: Builder
    path: Path
    target: str
    folder: Path
    launcher: Sequence[str] = ()

    def run(self, *arguments: object, status: int | None = 0, **settings: object) -> Outcome:
        """A setting in lower case is one of KernelGen's: `policy` for KERNELGEN_POLICY."""
        profile = self.folder / "profile-0.json"
        profile.unlink(missing_ok=True)
        target = "cuda" if self.target == "fake" else self.target
        settings = {"target": target, "policy": "always", "profile": "profile-%r.json", **settings}
        env = {_variable(name): str(value) for name, value in settings.items()}
        if self.target == "fake":
            library = self.builder.stand_in("fake_cuda", "libcuda.so.1")
            env["LD_LIBRARY_PATH"] = f"{library.parent}:{os.environ.get('LD_LIBRARY_PATH', '')}"
        command = [*self.launcher, self.path, *map(str, arguments)]
        process = run(command, self.folder, env, check=False)
        assert status in (None, process.returncode), f"{process.returncode}: {process.stderr}"
        return Outcome(process, read_profile(profile))

    def per_step(self, scenario: str, **settings: object) -> dict[str, float]:
        """What a steady step adds to each counter, leaving out those that it does not change."""
        short, long = (self.run(scenario, steps, **settings) for steps in (5, 25))
        counters = ["to_device_bytes", "to_host_bytes", "host_faults", "waits", "protections"]
        return {
            counter: (long[counter] - short[counter]) / 20
            for counter in [*counters, "allocations"]
            if long[counter] != short[counter]
        }

    def built_with(self, flags: Sequence[str], runtime_flags: Sequence[str] = ()) -> "Program":
        return replace(self, path=self.builder.scenarios(flags, runtime_flags))

    @property
    def can_map(self) -> bool:
        """OpenCL works in host memory only on processors."""
        return self.target != "opencl" or "cuda" not in device_targets()
