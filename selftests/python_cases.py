# SPDX-License-Identifier: GPL-2.0
"""What sockets.rst says of Python. test_python.sh runs this, and it prints TAP."""
import asyncio
import errno
import os
import pathlib
import select
import signal
import socket
import struct
import sys
import textwrap
import threading
import traceback

LOCAL, PEER = os.environ["RDSIB_LOCAL"], os.environ["RDSIB_PEER"]
PATIENCE = 20 * int(os.environ.get("RDSIB_TIME_SCALE", 1))
RDS_CONG_MONITOR, RDS_CMSG_CONG_UPDATE = 6, 5


def open_socket():
    sock = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    sock.bind((LOCAL, 0))
    return sock


def error_of(call, *args):
    try:
        call(*args)
    except Exception as error:
        return error
    raise AssertionError(f"{call.__name__} did not fail")


def stalled_port(sender):
    """One message is enough, so one receive ends the stall."""
    port = open_socket()
    port.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8192)
    sender.sendto(bytes(16384), port.getsockname())
    return port


def example_in_the_manual():
    manual = pathlib.Path(__file__).parent / "data/sockets.rst"
    block = manual.read_text().split(".. code-block:: python\n\n")[1].split("\n\n")[0]
    code = textwrap.dedent(block).replace("192.0.2.1", LOCAL).replace("192.0.2.2", PEER)
    names = {"socket": socket}
    exec(code, names)
    names["sock"].close()
    assert (names["data"], names["sender"]) == (b"", (PEER, 0))


def addresses_are_ipv4_alone():
    with socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET) as sock:
        assert isinstance(error_of(sock.bind, ("::1", 0)), socket.gaierror)


def blocking_send_waits_for_a_stall():
    with open_socket() as sender, stalled_port(sender) as port:
        thread = threading.Thread(target=sender.sendto, args=(b"late", port.getsockname()),
                                  daemon=True)
        thread.start()
        thread.join(0.2)
        assert thread.is_alive()
        port.recv(1)
        assert port.recv(10) == b"late"


def timeout_does_not_wait_for_a_stall():
    with open_socket() as sender, stalled_port(sender) as port:
        sender.settimeout(PATIENCE)
        sender.setsockopt(socket.SOL_RDS, RDS_CONG_MONITOR, 1)
        assert error_of(sender.sendto, b"late", port.getsockname()).errno == errno.ENOBUFS
        assert not select.select([sender], [], [], 0)[0]
        port.recv(1)
        ports = struct.pack("Q", 1 << port.getsockname()[1] % 64)
        assert sender.recvmsg(10, 64)[:2] == (b"", [(socket.SOL_RDS, RDS_CMSG_CONG_UPDATE, ports)])
        sender.sendto(b"late", port.getsockname())
        assert port.recv(10) == b"late"


def asyncio_takes_the_bare_socket():
    with open_socket() as sock, stalled_port(sock) as port:
        loop = asyncio.new_event_loop()
        run = loop.run_until_complete
        sock.setblocking(False)
        run(loop.sock_sendto(sock, b"", (PEER, 0)))
        assert run(loop.sock_recvfrom(sock, 10)) == (b"", (PEER, 0))
        assert error_of(run, loop.sock_sendto(sock, b"", port.getsockname())).errno == errno.ENOBUFS
        endpoint = loop.create_datagram_endpoint(asyncio.DatagramProtocol, sock=sock)
        assert isinstance(error_of(run, endpoint), ValueError)
        loop.close()


def time_out(*_):
    sys.exit("Bail out! a case timed out")


def main(*cases):
    failed = False
    signal.signal(signal.SIGALRM, time_out)
    print(f"TAP version 13\n1..{len(cases)}")
    for number, case in enumerate(cases, 1):
        signal.alarm(PATIENCE)
        try:
            case()
            print("ok", number, case.__name__)
        except Exception:
            print(textwrap.indent(traceback.format_exc(), "# "), end="")
            print("not ok", number, case.__name__)
            failed = True
    return failed


sys.exit(main(example_in_the_manual, addresses_are_ipv4_alone, blocking_send_waits_for_a_stall,
              timeout_does_not_wait_for_a_stall, asyncio_takes_the_bare_socket))
