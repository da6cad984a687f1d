"""Detect a function that writes outside its scratch directory, where another job may write too.

The dependency tracker sees Python's and R's writes. Those of compiled code and of other programs
are found by comparing modification times in the project.
"""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from irtsim.errors import IrtsimError
from irtsim.study.output_manifest import METADATA_DIRECTORY
from irtsim.study.user_code.dependency_tracker import DependencyTracker, suspend_tracking

_MAX_SCANNED_ENTRIES = 2000
_SCAN_INTERVAL_FACTOR = 50  # The time between scans, as a multiple of a scan's duration.
_SKIPPED_DIRECTORY_MARKERS = frozenset([METADATA_DIRECTORY, "pyvenv.cfg"])


class SharedWriteError(IrtsimError):
    """The function wrote a shared file while other jobs could run, so its rows are not trusted."""


class WriteMonitor:
    """Adds the files that a function modifies in some directories to a tracker's written files."""

    def __init__(
        self, tracker: DependencyTracker, directories: Iterable[Path], ignored_inodes: Iterable[int]
    ) -> None:
        self._tracker, self._directories = tracker, list(dict.fromkeys(directories))
        self._ignored_inodes = set(ignored_inodes)
        self._snapshot = self._scan_directories()
        self._next_scan_time, self._command_count = 0.0, 0

    def detect_writes(self, repeat_call: Callable[[], object]) -> None:
        """Scan if a scan is due. `repeat_call` repeats the function's latest call.

        A change counts only if repeating the call changes a file again, so that a file which the
        user saves during the run is not attributed to the function.
        """
        has_run_command = self._tracker.command_count > self._command_count
        is_due = has_run_command or time.monotonic() >= self._next_scan_time
        if self._tracker.written_files or not is_due:
            return
        self._command_count = self._tracker.command_count
        if self.find_changes():
            time.sleep(0.02)  # Lets modification times advance by a clock tick.
            repeat_call()
            changes = self.find_changes()
            self._tracker.written_files |= set(filter(Path.is_file, changes)) or changes

    def find_changes(self) -> set[Path]:
        """Return the files and directories that were modified since the previous scan."""
        previous, start_time = self._snapshot, time.monotonic()
        self._snapshot = self._scan_directories()
        self._next_scan_time = start_time + _SCAN_INTERVAL_FACTOR * (time.monotonic() - start_time)
        return {Path(path) for path, _ in self._snapshot.items() - previous.items()}

    def _scan_directories(self) -> dict[str, int]:
        """Map paths to modification times, breadth first, skipping results and environments."""
        snapshot: dict[str, int] = {}
        queue = [str(directory) for directory in self._directories]
        for directory in queue:
            is_root = Path(directory) in self._directories
            with suspend_tracking(), suppress(OSError):
                entries = list(os.scandir(directory))
                if not is_root and any(e.name in _SKIPPED_DIRECTORY_MARKERS for e in entries):
                    continue
                snapshot[directory] = Path(directory).stat().st_mtime_ns
                for entry in entries[:_MAX_SCANNED_ENTRIES]:
                    if entry.name.startswith((".", "__")) or entry.inode() in self._ignored_inodes:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        queue.append(entry.path)
                    else:
                        snapshot[entry.path] = entry.stat(follow_symlinks=False).st_mtime_ns
            if len(snapshot) > _MAX_SCANNED_ENTRIES and not is_root:
                break
        return snapshot
