"""How kernels are compiled and cached, and the notice that a first run gives."""

import hashlib
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

import numba
from numba.core import caching, codegen, compiler, event, serialize


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


# Numba watches only a kernel's own file, and would miss a change to one that it calls.
_SOURCES = _digest(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


class _CacheFiles:
    """One kernel's machine code, as a file for each signature.

    Numba's own store has an index that two processes can overwrite, and trusts what it reads.
    Here a file is named after all that it depends on, and starts with its content's checksum.
    """

    def __init__(self, folder: str, kernel_name: str) -> None:
        self.folder = Path(folder)
        self.kernel_name = kernel_name
        self.is_coming: Callable[[], bool] = bool  # whether another process is at work on it

    def has_any(self) -> bool:
        """Whether it has been compiled from these sources, for any signature."""
        return any(self.folder.glob(f"{_SOURCES}-{self.kernel_name}-*.kernel"))

    def load(self, key: Any) -> Any:
        """What was saved under `key`, or None if the file is missing or damaged."""
        while self.is_coming() and not self.has_any():
            time.sleep(0.02)
        with suppress(OSError):
            checksum, _, content = self._path(key).read_bytes().partition(b"\n")
            if checksum == _digest(content).encode():
                return pickle.loads(content)
        return None

    def save(self, key: Any, compiled: Any) -> None:
        """Write the file in one step, and delete those compiled from other sources."""
        for file in self.folder.glob("*.kernel"):
            if not file.name.startswith(_SOURCES):
                file.unlink(missing_ok=True)
        content = serialize.dumps(compiled)
        draft = self.folder / f"{_SOURCES}-{uuid4().hex}.kernel"
        try:
            draft.write_bytes(_digest(content).encode() + b"\n" + content)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        build = repr((key, numba.__version__, numba.config.BOUNDSCHECK))  # type: ignore[attr-defined]
        return self.folder / f"{_SOURCES}-{self.kernel_name}-{_digest(build.encode())}.kernel"


class _Cache(caching.FunctionCache):
    """A cache whose failures cost only the time to compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CacheFiles(self.cache_path, self._impl.filename_base)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def cache_files(kernel: Any) -> _CacheFiles | None:
    """Where a kernel is cached, if anywhere."""
    return getattr(kernel._cache, "_cache_file", None)


def cached(**options: Any) -> Any:
    """A decorator like `numba.njit`, for a cached kernel that releases the GIL."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(nogil=True, **options)(function)
        try:
            dispatcher._cache = _Cache(function)
        except RuntimeError:  # none of numba's cache folders can be written
            _notice.remedy = "set NUMBA_CACHE_DIR to do so only once"
        return dispatcher

    return decorate


class _SourceOnly(codegen.JITCodeLibrary):
    """The LLVM code of a function that is only ever inlined.

    Numba would optimise it and make machine code of it, and again of each caller in turn. The
    search's calls are nested so deep that this adds a third to the time to compile.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)


class _InlinedCompiler(compiler.Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _SourceOnly(self.state.targetctx.codegen(), "inlined")


# Kernels allocate nothing, so they skip reference counts, on which threads would contend.
_PLAIN: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "pipeline_class": _InlinedCompiler}
kernel: Any = cached(**_PLAIN)
inlined: Any = numba.njit(forceinline=True, **_PLAIN, **_INNER)


class _CompileNotice(event.Listener):
    """Says why the first run is slow. A run served from the cache says nothing."""

    said = False
    remedy = "each part is compiled only once"

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("geoknn."):
            self.said = True
            print(f"geoknn: compiling for this machine; {self.remedy}.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


_notice = _CompileNotice()
event.register("numba:compile", _notice)
