"""Run snippets in forks of a process that has done their slow imports.

Each interpreter has one server for each list of modules, which all of pytest-xdist's workers share.
This file is also the server's script, so at its top it imports only the standard library.
"""

import contextlib
import gc
import importlib
import json
import os
import site
import socket
import socketserver
import subprocess
import sys
import tempfile
import traceback
import zlib

folder = None  # of the sockets; conftest.py sets it


def run_forked(base, modules, python, code, cwd, environ, site_dir=None):
    """Return the exit status and the output of `python -c code`, run in a fork of `base`."""
    with _connect(base, modules, environ) as connection, tempfile.NamedTemporaryFile() as output:
        request = [str(python), code, str(cwd), environ, site_dir and str(site_dir), output.name]
        connection.sendall(json.dumps(request).encode() + b"\n")
        return int(connection.recv(16)), output.read().decode(errors="replace")


def _connect(base, modules, environ):
    import filelock

    address = str(folder / f"{zlib.crc32(repr([base, modules]).encode()):x}")
    with filelock.FileLock(f"{address}.lock"):
        if not os.path.exists(address):
            test_run = os.getppid() if "PYTEST_XDIST_WORKER" in os.environ else os.getpid()
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            environ = {**environ, "TF_CPP_MIN_LOG_LEVEL": "2"}  # A test may look for a LOG(ERROR).
            # It returns once a fork of it is listening.
            command = [base, __file__, address, str(test_run), *modules]
            subprocess.run(command, env=environ, check=True, **quiet)
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    return connection


def _execute(python, code, cwd, environ, site_dir, output):
    with open(output, "w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environ)
    sys.executable, sys.argv, sys.path[0] = python, ["-c"], ""
    if site_dir:
        site.addsitedir(site_dir)
    try:
        exec(code, {"__name__": "__main__"})
    except SystemExit as end:
        if isinstance(end.code, int | None):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
    return 0


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        request = json.loads(self.rfile.readline())
        if (child := os.fork()) == 0:
            os._exit(_execute(*request))
        self.wfile.write(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _serve(address, test_run, modules):
    class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
        timeout = 1

    gc.disable()
    for module in modules:
        importlib.import_module(module)
    gc.freeze()  # A collection in a fork would otherwise copy all of these objects' pages.
    gc.enable()
    server = Server(address, _Handler)
    if os.fork() == 0:
        with contextlib.suppress(ProcessLookupError):
            while True:
                os.kill(test_run, 0)  # This raises once the test run has ended.
                server.handle_request()
                server.collect_children()
    os._exit(0)


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
