"""Progress bars that appear only once a step has proved slow."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

QUIET_SECONDS = 1.0

type Advance = Callable[[float], None]


@contextmanager
def progress(description: str, total: float | None, enabled: bool) -> Iterator[Advance]:
    """Yield ``advance(amount)``. ``total=None`` shows activity without an end."""
    console = Console(stderr=True)
    if not enabled or not (console.is_terminal or console.is_jupyter):
        yield lambda amount: None
        return
    label = TextColumn("{task.description}", markup=False)
    bar = Progress(label, BarColumn(), TimeElapsedColumn(), console=console, transient=True)
    task = bar.add_task(description, total=total)
    timer = threading.Timer(QUIET_SECONDS, bar.start)
    timer.start()
    try:
        yield lambda amount: bar.advance(task, amount)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
