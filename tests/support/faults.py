"""Running the real command with a fault at its nth effect on the world, with no hook in the product.

Commands are forked from one warm process, so each costs milliseconds. That process is this module run as a script:
it has no threads, which a fork could not carry over.
"""

import errno
import gc
import io
import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import traceback
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path

NOON = datetime(2026, 6, 1, 12, tzinfo=UTC)
_WRITING_GIT = dict.fromkeys(["hash-object", "mktree", "commit-tree"], "git object") | {
    name: f"git {name}" for name in ("update-ref", "fetch", "push", "branch")
}
_STUCK_SECONDS = 600


@dataclass
class Job:
    args: list
    cwd: str
    typed: str | None = None  # What a person types. With it, the command runs on a terminal.
    seconds: int = 0  # The clock stands this long after noon.
    kill_at: int | None = None
    full_from: int | None = None  # The disk is full from this effect on.
    largest_file: int | None = None
    env: dict = field(default_factory=lambda: dict(os.environ))


@dataclass
class Ran:
    code: int
    out: str = ""
    err: str = ""
    effects: list = field(default_factory=list)

    @property
    def json(self):
        return json.loads(self.out)


class Forker:
    def __enter__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def run(self, *jobs):
        """Run the jobs at once. None may end in a traceback."""
        print(json.dumps(list(map(asdict, jobs)), default=str), file=self._process.stdin, flush=True)
        results = [Ran(**each) for each in json.loads(self._process.stdout.readline())]
        for job, ran in zip(jobs, results, strict=True):
            assert "Traceback" not in ran.err and "hit a bug" not in ran.err, (job.args, ran.err)
        return results


def _effect(event, args):
    """Name what a crash could come before. Opening a temporary file or a lock changes nothing that lasts."""
    match event:
        case "os.rename":
            return f"write {args[1]}"
        case "os.remove":
            return None if str(args[0]).endswith((".tmp", "lock")) else f"remove {args[0]}"
        case "open" if args[2] & (os.O_WRONLY | os.O_RDWR) and not isinstance(args[0], int):
            return None if str(args[0]).endswith((".tmp", "lock", os.devnull)) else f"open {args[0]}"
        case "subprocess.Popen":
            return next((_WRITING_GIT[word] for word in map(str, args[1]) if word in _WRITING_GIT), None)
        case "socket.connect":
            return "request"
    return None


def _watch(job, effects):
    def hook(event, args):
        if effect := _effect(event, args):
            if len(effects) == job.kill_at:
                os.kill(os.getpid(), signal.SIGKILL)
            effects.append(effect)
            if job.full_from is not None and len(effects) > job.full_from and effect.startswith(("write", "open")):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(args[0]))

    sys.addaudithook(hook)


class _Terminal(io.StringIO):
    def isatty(self):
        return True


def _stop_the_clock(at):
    class Stopped(datetime):
        @classmethod
        def now(cls, tz=None):
            return at

    import_module("review_memory.core.records.record").datetime = Stopped
    os.environ.update(GIT_AUTHOR_DATE=at.isoformat(), GIT_COMMITTER_DATE=at.isoformat())


def _become(job):
    import resource

    gc.disable()
    os.chdir(job.cwd)
    os.environ.clear()
    os.environ.update(job.env)
    _stop_the_clock(NOON + timedelta(seconds=job.seconds))
    stream = io.StringIO if job.typed is None else _Terminal
    sys.argv = ["review-memory", *job.args]
    sys.stdin, sys.stdout, sys.stderr = stream(job.typed), stream(), io.StringIO()
    signal.alarm(_STUCK_SECONDS)
    limits, effects = resource.getrlimit(resource.RLIMIT_FSIZE), []
    resource.setrlimit(resource.RLIMIT_FSIZE, (job.largest_file or limits[0], limits[1]))
    _watch(job, effects)
    try:
        import_module("review_memory.cli.main").main()
    except SystemExit as ended:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        return Ran(ended.code, sys.stdout.getvalue(), sys.stderr.getvalue(), effects)


def _start(job):
    report = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115 - `_finish` closes it
    if child := os.fork():
        return child, report
    known = set(sys.modules)
    try:
        ran = _become(job)
    except BaseException:  # noqa: BLE001 - the test shows it
        ran = Ran(1, err=traceback.format_exc())
    try:
        json.dump([asdict(ran), [name for name in sys.modules if name not in known]], report)
        report.flush()
    finally:
        os._exit(0)


def _finish(child, report):
    with report:
        if code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            return {"code": code}
        report.seek(0)
        ran, imported = json.load(report)
    _warm(imported)
    return ran


def _warm(names):
    """What one command had to import, the next finds loaded."""
    for name in names:
        with suppress(ImportError):
            import_module(name)
    gc.freeze()


def _build_validators(model):
    for each in model.__subclasses__():
        each.model_rebuild()
        _build_validators(each)


def _serve():
    sys.dont_write_bytecode = True  # It would count as an effect.
    found = pkgutil.walk_packages(import_module("review_memory").__path__, "review_memory.")
    _warm(each.name for each in found if not any(part in each.name for part in ("__main__", "mcp_server", ".api")))
    _build_validators(import_module("review_memory.core.records.record").Frozen)
    import_module("review_memory.core.redaction.redactor").Redactor().clean("Load the scanner.")
    for line in sys.stdin:
        started = [_start(Job(**job)) for job in json.loads(line)]
        print(json.dumps([_finish(*each) for each in started]), flush=True)


if __name__ == "__main__":
    _serve()
