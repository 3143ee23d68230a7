#!/usr/bin/python3
"""`talk.py PORT` sends numbered lines to one caller.

`talk.py HOST PORT` is that caller: it sends each line back, until there is a file `finish`. Both ends check every line.
"""

import itertools
import os
import socket
import sys
import threading
import time


def send_numbers(output, over):
    for number in itertools.count():
        if over.is_set():
            return
        output.write(f"{number}\n")
        output.flush()
        time.sleep(0.1)


def serve(source, output):
    over = threading.Event()
    sender = threading.Thread(target=send_numbers, args=(output, over), daemon=True)
    sender.start()
    for number, line in enumerate(iter(source.readline, "end\n")):
        assert line == f"{number}\n", line
    over.set()
    sender.join()
    output.write("right\n")
    output.flush()


def call(source, output):
    print("ready", flush=True)
    ended = False
    for number, line in enumerate(iter(source.readline, "right\n")):
        assert line == f"{number}\n", line
        if not ended:
            ended = os.path.exists("finish")
            output.write("end\n" if ended else line)
            output.flush()
    print("right")


if len(sys.argv) == 2:
    listener = socket.create_server(("", int(sys.argv[1])))
    print("ready", flush=True)
    link = listener.accept()[0]
    serve(link.makefile("r"), link.makefile("w"))
else:
    link = socket.create_connection((sys.argv[1], int(sys.argv[2])))
    call(link.makefile("r"), link.makefile("w"))
