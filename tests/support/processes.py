"""Runs a test module's functions in processes that share nothing with the test's own."""

import multiprocessing
import traceback
from contextlib import contextmanager

from tests.support.stores import PATIENCE

# A fork server has paid for the imports once, and has never opened a store.
fresh = multiprocessing.get_context("forkserver")
fresh.set_forkserver_preload(["memkit.manager", "memkit.models.onnx", "alembic.command", "httpx", "psycopg", "pytest"])
forked = multiprocessing.get_context("fork")


def _report(pipe, function, arguments):
    try:
        pipe.send((True, function(*arguments)))
    except Exception:
        pipe.send((False, traceback.format_exc()))


@contextmanager
def started(function, *arguments, context=fresh):
    """Yields a function that waits for the result. When the block ends the process is killed, as by `kill -9`."""
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_report, args=(theirs, function, arguments))
    process.start()
    theirs.close()

    def result():
        assert ours.poll(PATIENCE), f"{function.__name__} hung"
        succeeded, value = ours.recv()
        assert succeeded, value
        return value

    try:
        yield result
    finally:
        process.kill()
        process.join()
        ours.close()


def in_process(function, *arguments, context=fresh):
    with started(function, *arguments, context=context) as result:
        return result()
