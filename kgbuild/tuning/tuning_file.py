"""Adds entries to a tuning file, in the form that `runtime/tuning.c` reads."""

from pathlib import Path

from kgbuild.driver.atomic_files import replace_file
from kgbuild.driver.errors import UsageError
from kgbuild.tuning.search import Search

_MAGIC, FORMAT_VERSION = "KernelGen tuning", 1
_LONGEST_DEVICE_NAME = 127


def _numbers(label: str, numbers: tuple[int, ...]) -> str:
    return " ".join([label, *map(str, numbers)])


class TuningFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        # For each device, the choices of each case.
        self.devices: dict[str, dict[str, str]] = {}
        lines = path.read_text(errors="replace").splitlines() if path.exists() else []
        if lines and not lines[0].startswith(_MAGIC):
            raise UsageError(f"{path}: exists, and is not a tuning file; it was left alone")
        if lines and lines[0] != f"{_MAGIC} {FORMAT_VERSION}":
            raise UsageError(f"{path}: a tuning file from another version of KernelGen")
        if not path.parent.is_dir():
            raise UsageError(f"{path.parent}: not a folder")
        entries = self.devices.setdefault("", {})
        for line in lines[1:]:
            if line.startswith("device "):
                entries = self.devices.setdefault(line, {})
            else:
                case, shape, choices = line.partition(" shape ")
                entries[case] = shape + choices

    def add(self, search: Search) -> None:
        capture, choice, (name, own) = search.replayer.capture, search.best.choice, search.key
        launch = next(each for each in capture.launches if (each.kernel, each.grid) == search.key)
        slots = search.case.constant_slots if choice.is_specialised else []
        constants = "".join(f" {slot}={launch.arguments[slot] % (1 << 64):x}" for slot in slots)
        grid = f"{_numbers('blocks', own.blocks)} {_numbers('shifts', own.shifts)}"
        device = f"device {search.replayer.device.name[:_LONGEST_DEVICE_NAME]}"
        case = f"kernel {name} {capture.kernels[name].signature} {grid}"
        shape = _numbers("shape", choice.grid.shifts)
        choices = f" {shape} occupancy {choice.occupancy} constants{constants}"
        self.devices.setdefault(device, {})[case] = choices

    def save(self) -> None:
        lines = [f"{_MAGIC} {FORMAT_VERSION}"]
        for device, entries in self.devices.items():
            lines += [device] if device else []
            lines += [case + choices for case, choices in entries.items()]
        replace_file(self.path, "\n".join([*lines, ""]).encode())
