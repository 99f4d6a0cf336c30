"""A real PostgreSQL and a real Chroma server, on free loopback ports, started once for a test run.

Import the fixture that you need: `from tests.support.servers import postgres_url`.
"""

import os
import shutil
import signal
import socket
import subprocess
import sysconfig
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psycopg
import pytest
from tenacity import retry, stop_after_delay, wait_fixed

_running = pytest.StashKey[dict]()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def postgres_programs():
    """The folder of `initdb` and `pg_ctl`, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).parent


class Postgres:
    """A throwaway cluster. Unless `durable`, it does not wait for the disk."""

    def __init__(self, *, durable=False):
        self._options = f"-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync={durable}"
        self._account = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self.port = free_port()

    def __enter__(self):
        with ExitStack() as stack:
            self._folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="memkit-postgres-"))
            if self._account:
                shutil.chown(self._folder, self._account)
            self._run("initdb", "--username=memkit", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
            self.start()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        with self._cleanup:
            self.stop()

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options=-p {self.port} {self._options}")

    def stop(self):
        """As a crash would: there is no checkpoint, and clients get no notice."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, database):
        return f"postgresql://memkit@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"store_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [postgres_programs() / program, "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._account, check=True, stdout=subprocess.DEVNULL)


class Chroma:
    def __init__(self):
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="memkit-chroma-"))
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        program = Path(sysconfig.get_path("scripts"), "chroma")
        command = [program, "run", "--path", self.folder, "--host", "127.0.0.1", "--port", str(self._port)]
        self._process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        try:
            self._wait_until_it_answers()
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self._process.kill()
        self._process.wait()

    @contextmanager
    def frozen(self):
        """It still accepts connections, but never answers."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    @retry(stop=stop_after_delay(90), wait=wait_fixed(0.1), reraise=True)
    def _wait_until_it_answers(self):
        httpx.get(f"{self.url}/api/v2/heartbeat", trust_env=False).raise_for_status()


def running(kind, config):
    """The run's one server of this kind. A session fixture would start one for each module that imports it."""
    if kind is Postgres and not postgres_programs():
        absent = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        absent("PostgreSQL is not installed: apt-get install postgresql")
    servers = config.stash.setdefault(_running, {})
    if kind not in servers:
        stack = ExitStack()
        servers[kind] = stack.enter_context(kind())
        config.add_cleanup(stack.close)
    return servers[kind]


@pytest.fixture
def postgres_url(pytestconfig):
    """A fresh, empty database."""
    return running(Postgres, pytestconfig).new_database()


@pytest.fixture
def chroma_url(pytestconfig):
    """Stores share the server, as each names its own collection."""
    return running(Chroma, pytestconfig).url
