"""Runs a function in a child process, so that no crash or hang in it can break a build."""

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

# The parser and the tree walks recurse once for each term of an expression.
_STACK_BYTES = 512 << 20
_RECURSION_LIMIT = 50_000


class Failure(Exception):
    def __init__(self, summary: str, details: str = "") -> None:
        super().__init__(summary, details)
        self.summary = summary
        self.details = details


def run_isolated(function: Callable[[], Result], time_limit: float, log: Path) -> Result:
    """Whatever the function prints goes to `log`."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    log.touch()
    child = context.Process(target=_child, args=(function, sender, log))
    child.start()
    sender.close()
    try:
        if not receiver.poll(time_limit):
            raise Failure("the time limit was reached")
        outcome: Result | Failure = receiver.recv()
    except EOFError:
        child.join()
        raise Failure(f"the compiler process {_ending(child.exitcode or 0)}") from None
    finally:
        child.kill()
        child.join()
    if isinstance(outcome, Failure):
        raise outcome
    return outcome


def _ending(status: int) -> str:
    return f"died: {signal.strsignal(-status)}" if status < 0 else f"exited with status {status}"


def _child(function: Callable[[], object], sender: Connection, log: Path) -> None:
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)  # with -pipe, standard output is the assembler's input
    os.dup2(descriptor, 2)

    gc.disable()  # the process ends soon, and collecting would take a fifth of its time

    def run() -> None:
        try:
            outcome = function()
        except BaseException as error:
            summary = f"{type(error).__name__}: {error}".splitlines()[0]
            outcome = Failure(summary, traceback.format_exc())
        sys.stdout.flush()
        sys.stderr.flush()
        sender.send(outcome)

    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(_STACK_BYTES)
    with contextlib.suppress(RuntimeError):  # `ulimit -v` may forbid so large a stack
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        thread.join()
        return
    run()
