#!/usr/bin/env python3
"""A small service container: see reference/services.md."""
import json
import os
import socket
import subprocess
import threading
from typing import Any

reports: list[dict[str, Any]] = [{"kind": "READY"}]
children: dict[int, subprocess.Popen[bytes]] = {}
news = threading.Condition()


def report(kind: str, **fields: Any) -> None:
    with news:
        reports.append({"kind": kind, **fields})
        news.notify_all()


def take_reports(after: int, **_: Any) -> dict[str, Any]:
    with news:
        news.wait_for(lambda: len(reports) > after)
        return {"reports": reports[after:after + 100]}


def spawn(child: int, command: list[str], environment: list[str], work_dir: str, log_dir: str, cgroups: list[str],
          **_: Any) -> subprocess.Popen[bytes]:
    def prepare() -> None:
        for directory in cgroups:
            os.write(os.open(f"{directory}/{child}/cgroup.procs", os.O_WRONLY), b"0")
        for stream, name in ((1, "stdout"), (2, "stderr")) if log_dir else ():
            os.dup2(os.open(f"{log_dir}/child-{child}.{name}", os.O_WRONLY | os.O_CREAT, 0o640), stream)

    variables = {**os.environ, **dict(each.split("=", 1) for each in environment)}
    return subprocess.Popen(command, cwd=work_dir, env=variables, preexec_fn=prepare)


def watch(child: int) -> None:
    status = children[child].wait()
    report("EXITED", child=child, exit_status=status if status >= 0 else 128 - status)


def launch(first: int, count: int, **how: Any) -> None:
    if first in children:
        return  # a restarted daemon has repeated it
    try:
        for child in range(first, first + count):
            children[child] = spawn(child, **how)
    except (OSError, subprocess.SubprocessError) as error:
        return report("LAUNCH_FAILED", child=first, message=str(error))
    report("LAUNCHED", child=first)
    for child in range(first, first + count):
        threading.Thread(target=watch, args=(child,), daemon=True).start()


def kill(**order: Any) -> None:
    for child in order["children"]:
        children[child].send_signal(order["signal"])


def serve(connection: socket.socket) -> None:
    methods: dict[str, Any] = {"TakeReports": take_reports, "LaunchChildContainer": launch, "KillChildContainer": kill}
    unread = b""
    while received := connection.recv(65536):
        *calls, unread = (unread + received).split(b"\0")
        for call in map(json.loads, calls):
            answer = methods[call["method"].split(".")[-1]](**call["parameters"])
            if not call["oneway"]:
                connection.sendall(json.dumps({"parameters": answer}).encode() + b"\0")


listener = socket.socket(fileno=int(os.environ["BOBBIN_SERVICE_FD"]))
while True:
    threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()
