"""Progress bars that appear only once a step has proved slow."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

QUIET_SECONDS = 1.0

type Advance = Callable[[float], None]


@contextmanager
def progress(description: str, total: float | None, enabled: bool) -> Iterator[Advance]:
    """Yield ``advance(amount)``. ``total=None`` shows activity without an end."""
    console = Console(stderr=True)
    # In a notebook rich needs ipywidgets, and without it warns at every refresh.
    can_draw = find_spec("ipywidgets") is not None if console.is_jupyter else console.is_terminal
    if not enabled or not can_draw:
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
