"""Progress bars that appear only once a step has proved slow."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 1.0

type Advance = Callable[[float], None]


@contextmanager
def progress(description: str, total: float | None, enabled: bool) -> Iterator[Advance]:
    """Yield ``advance(amount)``. ``total=None`` shows activity without an end."""
    finished, done = threading.Event(), 0.0

    def advance(amount: float) -> None:
        nonlocal done
        done += amount

    def show() -> None:
        if finished.wait(QUIET_SECONDS):
            return
        # Importing rich takes longer than many whole calls.
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        console = Console(stderr=True)
        if console.is_terminal or console.is_jupyter:
            label = TextColumn("{task.description}", markup=False)
            columns = label, BarColumn(), TimeElapsedColumn()
            with Progress(*columns, console=console, transient=True) as bar:
                task = bar.add_task(description, total=total, completed=int(done))
                while not finished.wait(0.1):
                    bar.update(task, completed=done)

    if not enabled:
        yield advance
        return
    display = threading.Thread(target=show)
    display.start()
    try:
        yield advance
    finally:
        finished.set()
        display.join()
