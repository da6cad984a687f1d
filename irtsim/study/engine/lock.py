"""Allow one run of a study at a time. The OS releases the lock when its process exits."""

import errno
from contextlib import ExitStack

from filelock import FileLock, Timeout

from irtsim.errors import IrtsimError
from irtsim.study.spec.resolved_design import Design

_UNSUPPORTED_LOCK_ERRNOS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def lock_study(design: Design) -> ExitStack:
    """Acquire the study's lock, which is held until the stack is closed or garbage-collected."""
    stack, results = ExitStack(), design.results
    if not design.lock:
        return stack
    (results / "store").mkdir(parents=True, exist_ok=True)
    # No fallback to a soft lock: its file would remain after a run is killed.
    lock = FileLock(results / "store" / "lock", thread_local=False, fallback_to_soft=False)
    try:
        stack.enter_context(lock.acquire(blocking=False))
    except Timeout:
        raise IrtsimError(
            f"another run is already working in {results}; wait for it, or stop it"
        ) from None
    except OSError as error:
        if error.errno not in _UNSUPPORTED_LOCK_ERRNOS:
            raise
        raise IrtsimError(
            f"the file system of {results} cannot lock files ({error.strerror}). Put the results "
            "elsewhere with --config results=DIRECTORY, or add --config lock=false and ensure "
            "that only one run works on this study at a time"
        ) from None
    return stack
