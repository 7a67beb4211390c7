"""Import torch once, then run each program that standard input names in a fork of this process.

A request is a line of JSON, and the reply is a line with the exit status. Only the main process is forked
from here: a spawned worker is a new interpreter, as it is for users.
"""

import atexit
import contextlib
import gc
import json
import multiprocessing
import os
import signal
import sys
import traceback
import types
from multiprocessing import forkserver, resource_tracker, util
from unittest import mock

import h5py  # noqa: F401
import numpy
import torch.utils.data


def reseed():
    """A new interpreter would not share these generators' state. `random` reseeds itself in a fork."""
    numpy.random.seed()
    torch.default_generator.seed()


def start_forkserver():
    """Fork it before the program runs, which is as if it had preloaded torch."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def fork(_executable, arguments, _descriptors):
        if pid := os.fork():
            return pid
        try:
            sender.close()
            environment = receiver.recv()
            os.environ.clear()
            os.environ.update(environment)
            reseed()
            sys.modules["__main__"] = types.ModuleType("__main__")
            exec(arguments[-1], {})
        finally:
            os._exit(0)

    def wake():
        # An ordinary forkserver starts with the first worker, and inherits the environment of that moment.
        if not sender.closed:
            sender.send(dict(os.environ))
            sender.close()

    resource_tracker.ensure_running()
    forkserver.set_forkserver_preload([])
    with mock.patch.object(util, "spawnv_passfds", fork):
        forkserver.ensure_running()
    forkserver._forkserver.ensure_running = wake


def run(script, method, stdout, stderr, seconds):
    """Do what `python SCRIPT` would, with `method` as the default start method."""
    os.setsid()
    signal.alarm(seconds)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, path in enumerate((stdout, stderr), 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    folder = sys.path[0] = multiprocessing.process.ORIGINAL_DIR = os.path.dirname(script)
    os.chdir(folder)
    sys.argv = [script]
    # Not `set_start_method`, which the program must still be able to call.
    multiprocessing.context._default_context._default_context = multiprocessing.get_context(method)
    if method == "forkserver":
        start_forkserver()
    reseed()
    main = sys.modules["__main__"] = sys.modules["__mp_main__"] = types.ModuleType("__main__")
    main.__file__ = script
    status = 0
    try:
        with open(script, "rb") as file:
            code = compile(file.read(), script, "exec")
        exec(code, vars(main))
    except SystemExit as leaving:
        status = int(bool(leaving.code))
    except BaseException:
        traceback.print_exc()
        status = 1
    # Unloading torch is slow, so this does only the parts of an exit that a program can show.
    atexit._run_exitfuncs()
    vars(main).clear()
    gc.collect()
    sys.stdout.flush()
    sys.stderr.flush()
    return status


def serve():
    # Spawned workers order sets differently from the main process, and alike on every run.
    os.environ["PYTHONHASHSEED"] = "2"
    gc.freeze()
    for line in sys.stdin:
        if not (pid := os.fork()):
            status = 1
            try:
                status = run(**json.loads(line))
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(status)
        _, status = os.waitpid(pid, 0)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGTERM)  # Workers that outlived the program.
        print(os.waitstatus_to_exitcode(status), flush=True)


if __name__ == "__main__":
    serve()
