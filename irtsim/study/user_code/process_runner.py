"""Run the user's functions in a new process, which can be killed when a replication times out.

The parent sends pickled method calls to the child's standard input. The child replies on its
standard output, and sends what the user's code prints to its standard error.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO, Any

lazy import psutil

from irtsim.errors import IrtsimError
from irtsim.study.analyses.data import Condition
from irtsim.study.analyses.execution import CrashError, Function
from irtsim.study.analyses.result_conversion import Columns, Row, to_columns
from irtsim.study.process_setup import exit_on_user_error
from irtsim.study.user_code.dependencies import CodeRecord, merge_records
from irtsim.study.user_code.runner import (
    LocalRunner,
    Runner,
    RunnerSettings,
    concatenate_columns,
    open_local_runner,
)

TIMEOUT_STATUS = "timeout"
_POLL_SECONDS = 0.5
_EXIT_SECONDS = 5


class _ReplicationTimeoutError(Exception):
    def __init__(self, replicate: int) -> None:
        self.replicate = replicate


class ProcessRunner:
    """The `Runner` that drives a `LocalRunner` in a child process, and replaces it on a timeout."""

    def __init__(
        self, settings: RunnerSettings, environment: Mapping[str, str], log: IO[bytes] | None
    ) -> None:
        self._settings, self._environment, self._log = settings, environment, log
        self._process: subprocess.Popen[bytes] | None = None
        self._sent_condition: Condition | None = None
        self._records: list[CodeRecord] = []
        self._has_record_of_child = False

    def run_replications(
        self, condition: Condition, replicates: range, analysis: str | Function
    ) -> Columns:
        if self._settings.timeout is None:
            return self._run_in_child(condition, replicates, analysis)
        return concatenate_columns(self._run_timed(condition, r, analysis) for r in replicates)

    def register_new_generators(self) -> bool:
        return bool(self._process and self._call("register_new_generators"))

    def check_signatures(self, option_names: Sequence[str]) -> None:
        self._call("check_signatures", option_names)

    def get_r_package_versions(self, names: Sequence[str]) -> dict[str, str]:
        return dict(self._call("get_r_package_versions", names))

    def build_record(self) -> CodeRecord:
        return merge_records([*self._records, self._call("build_record")])

    def stop_child(self, exit_seconds: float = 0) -> None:
        """Wait up to `exit_seconds` for the child to exit, then kill it and its descendants."""
        if not (process := self._process):
            return
        self._process, self._sent_condition, self._has_record_of_child = None, None, False
        assert process.stdin
        with suppress(psutil.NoSuchProcess):
            descendants = psutil.Process(process.pid).children(recursive=True)
            with suppress(OSError, subprocess.TimeoutExpired):
                process.stdin.close()
                process.wait(exit_seconds)
            process.kill()
            for descendant in descendants:
                with suppress(psutil.NoSuchProcess):
                    descendant.kill()
        process.wait()

    def _run_timed(self, condition: Condition, replicate: int, analysis: str | Function) -> Columns:
        replicates = range(replicate, replicate + 1)
        # If the warm-up call of `generate` on replicate 1 times out, it uses this replicate.
        for warm_up_replicate in (1, replicate):
            try:
                columns = self._run_in_child(condition, replicates, analysis, warm_up_replicate)
            except _ReplicationTimeoutError as timeout:
                self.stop_child()
                if timeout.replicate == replicate:
                    break
            else:
                if not self._has_record_of_child:  # A later timeout would lose it.
                    self._records.append(self._call("build_record"))
                    self._has_record_of_child = True
                return columns
        message = f"The replication exceeded simulate.timeout={self._settings.timeout:g} seconds."
        return to_columns([Row(replicate, None, None, status=TIMEOUT_STATUS, message=message)])

    def _run_in_child(
        self,
        condition: Condition,
        replicates: range,
        analysis: str | Function,
        warm_up_replicate: int = 1,
    ) -> Columns:
        if condition is not self._sent_condition:
            self._call("set_condition", replace(condition, announce=int), warm_up_replicate)
            self._sent_condition = condition
        return dict(
            self._call("run_replications", replicates, analysis, announce=condition.announce)
        )

    def _call(self, method: str, *arguments: Any, announce: Callable[[int], object] = int) -> Any:
        """Call a method of `_Child`. `announce` gets each replicate's number as it starts."""
        if not self._process:
            self._start_child()
        assert self._process and self._process.stdin
        with suppress(BrokenPipeError):
            pickle.dump((method, arguments), self._process.stdin)
            self._process.stdin.flush()
        deadline, replicate = float("inf"), 0
        while True:
            try:
                wait_seconds = min(_POLL_SECONDS, max(deadline - time.monotonic(), 0))
                kind, value = self._replies.get(timeout=wait_seconds)
            except Empty:
                if time.monotonic() >= deadline:
                    raise _ReplicationTimeoutError(replicate) from None
                if (status := self._process.poll()) is not None and self._replies.empty():
                    raise CrashError(
                        f"The process that ran {self._settings.label} exited with status {status}."
                    ) from None
                continue
            if kind == "error":
                raise value
            if kind == "result":
                return value
            replicate = value
            deadline = time.monotonic() + (self._settings.timeout or float("inf"))
            announce(replicate)

    def _start_child(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **self._environment},
        )
        self._replies: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        arguments = (self._process.stdout, self._replies)
        Thread(target=_forward_replies, args=arguments, daemon=True).start()
        self._call("load_functions", self._settings)


def _forward_replies(stream: IO[bytes], replies: SimpleQueue[tuple[str, Any]]) -> None:
    with stream, suppress(EOFError, pickle.UnpicklingError):
        while True:
            replies.put(pickle.load(stream))


@contextmanager
def open_process_runner(
    settings: RunnerSettings,
    environment: Mapping[str, str] = frozendict(),
    log: IO[bytes] | None = None,
) -> Iterator[ProcessRunner]:
    """`environment` is added to this process's. `log` takes the child's output."""
    with ExitStack() as stack:
        if settings.timeout:  # A killed child cannot delete its own temporary files.
            directory = TemporaryDirectory(prefix="irtsim-", ignore_cleanup_errors=True)
            environment = {**environment, "TMPDIR": stack.enter_context(directory)}
        runner = ProcessRunner(settings, environment, log)
        stack.callback(runner.stop_child)
        yield runner
        runner.stop_child(_EXIT_SECONDS)


def open_runner(settings: RunnerSettings) -> AbstractContextManager[Runner]:
    """Use a child process only if there is a timeout to enforce."""
    return open_process_runner(settings) if settings.timeout else open_local_runner(settings)


class _Child:
    """The methods that the parent calls. Any other is the `LocalRunner`'s."""

    def __init__(self, stack: ExitStack, send: Callable[[str, Any], None]) -> None:
        self._stack, self._send = stack, send

    def load_functions(self, settings: RunnerSettings) -> None:
        self.runner = LocalRunner(settings, self._stack)

    def set_condition(self, condition: Condition, warm_up_replicate: int) -> None:
        self._condition = replace(condition, announce=partial(self._send, "started"))
        self.runner.warm_up_replicate = warm_up_replicate

    def run_replications(self, replicates: range, analysis: str | Function) -> Columns:
        return self.runner.run_replications(self._condition, replicates, analysis)


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()

    def send(kind: str, value: Any) -> None:
        pickle.dump((kind, value), replies)
        replies.flush()

    with exit_on_user_error(), ExitStack() as stack:
        child = _Child(stack, send)
        while requests.peek(1):
            method, arguments = pickle.load(requests)
            function = getattr(child, method, None) or getattr(child.runner, method)
            try:
                send("result", function(*arguments))
            except IrtsimError as error:
                send("error", error)


if __name__ == "__main__":
    main()
