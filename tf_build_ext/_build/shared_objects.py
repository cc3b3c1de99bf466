"""Keep an object in the cache for every project whose command for it is the same."""

import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

import filelock

from .._config.settings import Settings
from .._util.cache import lock_for, mark_recently_used
from .._util.files import digest
from .._util.process import Result
from .._util.record import BuildRecord
from .._util.step import Step
from .dependencies import Scanner

_PATIENCE = 30  # seconds to wait for another build's compiler, which may have been suspended


def fetch_or_compile(
    step: Step, run: Callable[[], Result], cache: Path, settings: Settings, cancel: threading.Event
) -> Result:
    """The compiler writes to the build's own folder, where it does no harm if it outlives that."""
    entry = cache / "runtimes" / digest(step.output.name)  # which is a digest of the command
    lock, deadline = lock_for(entry), time.monotonic() + _PATIENCE
    while time.monotonic() < deadline and not cancel.is_set():
        try:
            held = lock.acquire(timeout=0.2, poll_interval=0.01)
        except filelock.Timeout:
            continue
        with held:
            return _fetch_or_compile(step, run, entry, settings)
    return run()


def _fetch_or_compile(
    step: Step, run: Callable[[], Result], entry: Path, settings: Settings
) -> Result:
    copies = {own: entry / own.name for own in (step.output, step.depfile) if own}
    kept = Step(step.description, (), copies[step.output])
    if not (settings.force or BuildRecord(entry).stale_steps([kept])):
        for own, copy in copies.items():
            shutil.copyfile(copy, own)
        mark_recently_used(entry)
        return Result(step.command, 0, "")
    started, result = time.time_ns(), run()
    if result.ok:
        shutil.rmtree(entry, ignore_errors=True)
        entry.mkdir(parents=True, exist_ok=True)
        for own, copy in copies.items():
            shutil.copyfile(own, copy)
        found, record = Scanner(settings.root).scan(step), BuildRecord(entry)
        found.read = {str(copies.get(Path(path), path)) for path in found.read}
        record.add(kept, found, started)
        record.save()
    return result
