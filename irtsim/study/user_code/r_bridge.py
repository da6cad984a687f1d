"""Run a function that a study file names as `file.R:function`, in one R process."""

import shutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from inspect import Parameter, Signature
from pathlib import Path
from subprocess import PIPE, Popen, TimeoutExpired
from tempfile import TemporaryDirectory
from typing import Any, ClassVar
from uuid import uuid4

from irtsim.errors import InputError
from irtsim.options import suggest_name
from irtsim.responses.generate import DataSet
from irtsim.study.analyses.execution import CrashError
from irtsim.study.analyses.r_data import build_r_list
from irtsim.study.analyses.r_results import RError, convert_r_result
from irtsim.study.analyses.r_serialisation import deserialise, serialise
from irtsim.study.locations import PACKAGE
from irtsim.study.user_code.dependency_tracker import USAGE_EVENT, suspend_tracking
from irtsim.study.user_code.loader import LoadedFunction, UserCode

_BRIDGE_SCRIPT = Path(__file__).with_name("bridge.R")
_VALUES_SCRIPT = PACKAGE / "study" / "analyses" / "values.R"


class RWarning(UserWarning):
    """A warning from the user's R code."""


@dataclass(frozen=True)
class RCode(UserCode):
    suffix: ClassVar[str] = ".R"

    @contextmanager
    def load(self) -> Iterator[LoadedFunction]:
        """Source the file, with the study file's directory as R's working directory."""
        # The full path, as Windows finds only an .exe by its bare name, and rig installs a .bat.
        if not (rscript := shutil.which("Rscript")):
            raise InputError(
                f"{self.path.name} needs R, but there is no Rscript on the PATH. Install R, or on "
                "a cluster load its module"
            )
        with TemporaryDirectory(prefix="irtsim-") as directory:
            session = _RSession(rscript, Path(directory, "message"), self.base_directory)
            try:
                session.load_function(self.path, self.function_name)
                yield _LoadedRFunction(session, set(sys.modules))
            finally:
                session.close()


class _RSession:
    """Callable like the R function. Messages use a file, as R's streams carry only text."""

    def __init__(self, rscript: str, message_path: Path, working_directory: Path) -> None:
        self._message_path, self._reply_marker = message_path, uuid4().hex
        arguments = map(str, (_BRIDGE_SCRIPT, message_path, self._reply_marker, _VALUES_SCRIPT))
        with suspend_tracking():
            self._process = Popen(
                [rscript, *arguments], stdin=PIPE, stdout=PIPE, cwd=working_directory
            )

    def load_function(self, path: Path, name: str) -> None:
        try:
            with warnings.catch_warnings(action="ignore", category=RWarning):
                _, names, functions = self.send_request({"file": str(path), "name": name})
        except (RError, ImportError, OSError, MemoryError) as error:
            raise InputError(f"{path} fails when it is sourced: {error}") from None
        if name not in names:
            raise InputError(f"{path} has no function {name!r}; {suggest_name(name, names)}")
        argument_names = functions[names.index(name)][1]
        if "..." in argument_names:
            return
        parameters = [Parameter("data_", Parameter.POSITIONAL_ONLY)] if argument_names else []
        with suppress(ValueError):  # An argument named like one of Python's keywords.
            for option in filter(str.isidentifier, argument_names[1:]):
                parameters.append(Parameter(option, Parameter.KEYWORD_ONLY, default=None))
            self.__signature__ = Signature(parameters)

    def __call__(self, data: DataSet, /, **options: Any) -> Any:
        r_data = build_r_list(data) | {"scratch_directory": data.scratch_directory.as_posix()}
        return convert_r_result(self.send_request({"data": r_data, "options": options}), data)

    def close(self) -> None:
        try:
            self._process.communicate(timeout=2)
        except TimeoutExpired, OSError:
            self._process.kill()
            self._process.wait()

    def send_request(self, request: dict[str, Any]) -> Any:
        """Return R's reply, after printing what R printed while it worked."""
        assert self._process.stdin and self._process.stdout
        with suspend_tracking():
            byte_count = self._message_path.write_bytes(serialise(request))
        with suppress(OSError):
            self._process.stdin.write(b"%d\n" % byte_count)
            self._process.stdin.flush()
        for line in self._process.stdout:
            output, marker, _ = line.partition(self._reply_marker.encode())
            if output:
                print(output.decode(errors="replace"), end="", flush=True)
            if marker:
                return self._read_reply()
        raise CrashError(
            f"R ended with status {self._process.wait()}. If the analysis crashed it, it will "
            "again: `irtsim simulate --study ... --rds` writes that replicate's data."
        )

    def _read_reply(self) -> Any:
        with suspend_tracking():
            (outcome, *contents), warning_texts, usage = deserialise(
                self._message_path.read_bytes()
            )
        for kind, name in zip(usage[::2], usage[1::2], strict=True):
            sys.audit(USAGE_EVENT, kind, name)
        for text in warning_texts:
            warnings.warn(text, RWarning, stacklevel=1)
        if outcome == ["value"]:
            return contents[0]
        # bridge.R has R give its messages in English.
        (message,), classes = contents
        if "packageNotFoundError" in classes or "there is no package called" in message:
            raise ImportError(message)
        if message.startswith(("cannot open the connection", "cannot open file")):
            raise OSError(": ".join([message, *warning_texts]))
        raise (MemoryError if message.startswith("cannot allocate") else RError)(message)


@dataclass(frozen=True)
class _LoadedRFunction(LoadedFunction):
    function: _RSession

    def get_r_package_versions(self, names: Sequence[str]) -> dict[str, str]:
        versions = self.function.send_request({"packages": list(names)})
        return dict(zip(names, versions, strict=True))
