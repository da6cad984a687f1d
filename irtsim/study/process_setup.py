"""How the processes of a run start and exit."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.abc import MetaPathFinder

lazy import pyarrow as pa

from irtsim.errors import IrtsimError

INTERRUPTED_STATUS = 130


class _PandasBlocker(MetaPathFinder):
    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError(fullname)


def defer_pandas_import() -> None:
    """Stop Arrow from importing pandas with its first array, which adds a fifth to a job's start.

    Arrow tries again when something does need pandas, and an analysis can still import it.
    """
    create_array = pa.array
    sys.meta_path.insert(0, _PandasBlocker())
    create_array([])
    del sys.meta_path[0]


@contextmanager
def raise_on_interrupt() -> Iterator[None]:
    """Let Ctrl-C raise `KeyboardInterrupt`. In Snakemake's event loop it only cancels a task."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.getsignal(signal.SIGINT)
    if callable(handler):  # An ignored signal stays ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Exit without a traceback after bad input, an operating system error or Ctrl-C."""
    try:
        yield
    except (IrtsimError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_STATUS)
