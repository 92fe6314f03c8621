"""Run a program in a new network namespace, where the scripted model is all that it can reach.

unshare --map-root-user --net python loopback_only.py PORT MODEL_SOCKET PROGRAM [ARGUMENT...]
"""

import fcntl
import os
import select
import socket
import struct
import sys
import threading
from contextlib import suppress

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def copy(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def relay(listener, model_socket, program_id):
    while os.getppid() == program_id:
        if select.select([listener], [], [], 0.2)[0]:
            client, _ = listener.accept()
            model = socket.socket(socket.AF_UNIX)
            model.connect(model_socket)
            for ends in ((client, model), (model, client)):
                threading.Thread(target=copy, args=ends, daemon=True).start()


def main(port, model_socket, *command):
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    listener = socket.create_server(("127.0.0.1", int(port)))
    program_id = os.getpid()
    if os.fork():
        os.execv(command[0], command)
    os.closerange(0, 3)  # Whoever reads the program's output must see its end.
    relay(listener, model_socket, program_id)


if __name__ == "__main__":
    main(*sys.argv[1:])
