"""Run an analysis on one replication, and separate its errors from the environment's."""

import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor
from subprocess import CalledProcessError
from typing import cast

from irtsim.errors import IrtsimError
from irtsim.study.analyses.data import Data
from irtsim.study.analyses.result_conversion import Row, convert_to_rows, describe_error

Function = Callable[..., Mapping[str, object]]

_ENVIRONMENT_EXIT_CODES = (126, 127, -9)  # A shell could not start it, or the system killed it.
_MISSING_PACKAGE_MESSAGES = ("ModuleNotFoundError", "there is no package called")


class CrashError(IrtsimError):
    """The process that ran the user's code has died."""


def analyse_replication(function: Function, data: Data) -> list[Row]:
    """Return the rows of one replication.

    An error of the analysis or of `generate` becomes a row. One of the environment is raised.
    """
    replicate = data.replicate
    message_prefix = "In generate, "
    with warnings.catch_warnings(record=True) as caught:
        try:
            data = data.apply_generate_once()
            message_prefix = ""
            items = data.items  # Read first, as the function may replace them.
            rows = convert_to_rows(replicate, function(data, **data.options), items)
        except (Exception, SystemExit) as error:
            raise_if_environment_error(error)
            message = message_prefix + describe_error(error)
            rows = [Row(replicate, None, None, status="error", message=message)]
    if not caught:
        return rows
    warning = describe_error(cast(Warning, caught[0].message))
    return [row._replace(warning=warning) for row in rows]


def raise_if_environment_error(error: BaseException) -> None:
    """Raise if `error` comes from the machine or the installation, so that it is not stored."""
    if isinstance(error, CrashError):
        raise error
    if isinstance(error, CalledProcessError):
        output = f"{error.stderr} {error.output}"
        is_environment_error = error.returncode in _ENVIRONMENT_EXIT_CODES
        is_environment_error |= any(text in output for text in _MISSING_PACKAGE_MESSAGES)
    else:
        is_environment_error = isinstance(
            error, ImportError | MemoryError | OSError | BrokenExecutor
        )
        is_environment_error |= isinstance(error.__cause__, ImportError | MemoryError)
    if is_environment_error:
        raise IrtsimError(
            f"{describe_error(error)}\nThis is a fault of the machine or the installation, so it "
            "is not stored as a result: the next run tries again. To count it as a failed "
            "replication instead, catch it and raise ValueError."
        ) from None
