"""Each side of a comparison runs in a process of its own, with given cores and vectors."""

import os
import pickle
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path

from environments import python_of
from sides.worker import whole_process

HERE = Path(__file__).resolve().parent
_START = f"import sys; sys.path += {[str(HERE / 'sides'), str(HERE)]!r}; import worker; "
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_WITHOUT_AVX512 = {
    "THRINDEX_CPU": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def variables(threads=1, avx2=False):
    """The environment of a side. Whatever the shell says of kernels and threads is replaced."""
    avx2 = avx2 or os.environ.get("THRINDEX_CPU") == "avx2"
    dropped = {"PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "OPENBLAS_L2_SIZE", *_WITHOUT_AVX512}
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return kept | dict.fromkeys(_THREAD_COUNTS, str(threads)) | (_WITHOUT_AVX512 if avx2 else {})


def cores():
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def _options(threads, avx2):
    """Some peers have no setting for their threads, so each side is held to that many cores."""
    if not hasattr(os, "sched_setaffinity"):
        return {"env": variables(threads, avx2)}
    allowed = sorted(os.sched_getaffinity(0))[-threads:]
    return {"env": variables(threads, avx2), "preexec_fn": lambda: os.sched_setaffinity(0, allowed)}


class Worker:
    """A Python in a peer's environment, or in ours for `None`. It ends when nothing refers to it."""

    def __init__(self, environment, threads=1, avx2=False):
        self.python = python_of(environment) if environment else sys.executable
        self.options = _options(threads, avx2)
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._process = subprocess.Popen(
            [self.python, "-P", "-c", _START + "worker.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            **self.options,
        )
        weakref.finalize(self, _end, self._process, self._log)

    def side(self, function, *arguments, **settings):
        """Set up `module.function` of `sides/` there; see `sides/worker.py`."""
        return Side(self, function, arguments, **settings)

    def ask(self, *request):
        try:
            pickle.dump(request, self._process.stdin, protocol=5)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            self._process.wait()
            self._log.seek(0)
            raise RuntimeError(f"{self.python} stopped:\n{self._log.read()[-4000:]}") from None


def _end(process, log):
    process.kill()
    process.communicate()
    log.close()


class Side:
    """Calling it runs it, and gives the seconds.

    `per` is how many samples it runs, if fewer than the others. A side that is `once` takes so long
    that the run which gives its answer is also its only timing.
    """

    def __init__(self, worker, function, arguments, per=None, once=False):
        self.worker, self.job, self.per, self.once = worker, (function, arguments), per, once
        self.number = worker.ask("prepare", *self.job)
        self.peak_bytes = self.latest = None

    def __call__(self):
        if not self.once or self.latest is None:
            _, self.latest, self.peak_bytes = self.worker.ask("run", self.number, False)
        return self.latest

    def answer(self):
        answer, self.latest, self.peak_bytes = self.worker.ask("run", self.number, True)
        return answer

    def as_script(self, folder):
        """The same as a whole process, which reads its input from a file and writes its answer to one."""
        given, result = Path(folder, "given.pickle"), Path(folder, "result.pickle")
        given.write_bytes(pickle.dumps(self.job, protocol=5))
        code = _START + "worker.script(*sys.argv[1:])"
        return Process([self.worker.python, "-P", "-c", code, given, result], self.worker.options)


class Process:
    """A whole command as a side. A `cold` one finds Thrindex's cache empty."""

    def __init__(self, command, options=None, cold=False):
        self.command, self.options, self.cold = command, options or _options(1, False), cold
        self.peak_bytes = None

    def __call__(self):
        with tempfile.TemporaryDirectory() as empty:
            cache = {"THRINDEX_CACHE": empty} if self.cold else {}
            options = self.options | {"env": self.options["env"] | cache}
            _, seconds, self.peak_bytes = whole_process(self.command, **options)
        return seconds


def peer(environment, function, *arguments, **settings):
    return Worker(environment).side(function, *arguments, **settings)


def ours(model, x=None, *, read="raster", record=(), threads=1):
    """`model.run`, and then reading its `raster`, `events` or `spike_counts`."""
    return Worker(None, threads).side("on_thrindex.run", model, x, read, record, threads)


def thrc(*arguments, **settings):
    return Process([sys.executable, "-m", "thrindex", *arguments], **settings)
