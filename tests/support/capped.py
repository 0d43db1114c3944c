"""Runs a call in a child process, under caps on memory and time. It needs Linux."""

import multiprocessing
import re
import resource
import signal
import time
from pathlib import Path
from typing import NamedTuple

MIB = 1 << 20


class Outcome(NamedTuple):
    result: object
    """What the call returned, or the exception that it raised."""
    seconds: float
    """Processor time, which other work on the machine changes little."""
    memory: int
    """How far the call raised the peak of resident memory, in bytes."""
    longest_pause: float
    """The most processor time that passed without a chance for Ctrl-C."""


def status(name):
    """A size from the kernel's account of this process, in bytes."""
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def capped(prepare, *, memory=4096 * MIB, seconds=60, interrupt_at=None):
    """Measures the call that `prepare` returns. It raises if the child crashes or hangs.

    With `interrupt_at`, Ctrl-C comes when the call has let signal handlers run that many times.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(
        target=lambda: sender.send(_measure(prepare(), memory, seconds, interrupt_at))
    )
    child.start()
    sender.close()
    try:
        if not receiver.poll(10 * seconds):
            raise TimeoutError("the call hangs")
        return receiver.recv()
    except EOFError:
        child.join()
        raise ChildProcessError(f"the process ended with code {child.exitcode}") from None
    finally:
        child.kill()
        child.join()


def _measure(call, memory, seconds, interrupt_at):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + memory,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 1 + seconds,) * 2)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, chances = status("VmRSS"), [time.process_time()]

    def on_timer(*_):
        chances.append(time.process_time())
        if len(chances) - 1 == interrupt_at:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGALRM, on_timer)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        result = call()
    except BaseException as error:
        result = error
    signal.setitimer(signal.ITIMER_REAL, 0)
    chances.append(time.process_time())
    pause = max(map(float.__sub__, chances[1:], chances))
    return Outcome(result, chances[-1] - chances[0], status("VmHWM") - before, pause)
