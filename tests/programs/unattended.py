"""usage: unattended.py SCENE [ARGUMENT...]. Programs that hang, and their healthy look-alikes."""
import asyncio
import hashlib
import os
import queue
import selectors
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

WORKERS = 3
LONG = 2.5  # seconds: well over the tests' --hang


def listen():
    listener = socket.create_server(("127.0.0.1", 0))
    print("PORT", listener.getsockname()[1], flush=True)
    return listener


def fetch_price(port):
    with socket.create_connection(("127.0.0.1", int(port))) as prices:
        prices.send(b"?")
        return prices.recv(10)


def answer(client, port):
    with client:
        client.recv(10)
        client.send(fetch_price(port))


def accepting_workers(port):
    def handle_requests():
        while True:
            answer(listener.accept()[0], port)

    listener = listen()
    for _ in range(WORKERS):
        threading.Thread(target=handle_requests).start()


def pooled_workers(port):
    """It accepts everybody, and writes a heartbeat, however its workers fare."""
    def beat():
        with open(os.devnull, "wb", buffering=0) as log:
            while log.write(b"alive"):
                time.sleep(0.1)

    threading.Thread(target=beat).start()
    listener, pool = listen(), ThreadPoolExecutor(WORKERS)
    while True:
        pool.submit(answer, listener.accept()[0], port)


def paused_acceptor():
    """It accepts nobody until SIGUSR1. The main thread joins the acceptor, and never runs again."""
    def accept():
        resumed.wait()
        while True:
            with listener.accept()[0] as client:
                client.recv(10)
                client.send(b"ok")

    def resume():
        signal.sigwait({signal.SIGUSR1})
        resumed.set()

    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
    listener, resumed = listen(), threading.Event()
    threading.Thread(target=resume).start()
    acceptor = threading.Thread(target=accept)
    acceptor.start()
    acceptor.join()


def slow_server():
    """It uses next to no processor, and its queue is never short."""
    listener = listen()
    while True:
        with listener.accept()[0] as client:
            time.sleep(0.3)
            client.send(b"ok")


def long_polls(port):
    """It keeps its clients waiting by design, and so does the peer of a thread of its own."""
    threading.Thread(target=fetch_price, args=(port,)).start()
    listener, clients = listen(), []
    with selectors.DefaultSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        while selector.select():
            clients.append(listener.accept()[0])
            clients[-1].recv(10)


def take_frame(frames):
    return frames.get()


def post_frame(frames):
    time.sleep(0.05)
    frames.put(b"frame")


def await_camera():
    signal.sigwait([signal.SIGUSR1])


def producer(fate):
    def decode():
        for _ in range(10):
            post_frame(frames)
        if fate == "stuck":
            await_camera()

    frames = queue.Queue()
    threading.Thread(target=decode, name="decoder", daemon=True).start()
    while take_frame(frames):
        pass


def fed_loop():
    def read_sensor(loop, readings):
        for reading in range(10):
            time.sleep(0.05)
            loop.call_soon_threadsafe(readings.put_nowait, reading)

    async def plot():
        readings = asyncio.Queue()
        threading.Thread(target=read_sensor, args=(asyncio.get_running_loop(), readings)).start()
        while True:
            await readings.get()

    asyncio.run(plot())


def killed_child():
    if not os.fork():
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGKILL)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    take_frame(queue.Queue())


def compute(seconds):
    until, digest = time.monotonic() + seconds, b""
    while time.monotonic() < until:
        digest = hashlib.sha256(digest).digest()


def quiet_work():
    """Each part has one kind of progress."""
    def feed():
        for _ in range(int(LONG / 0.05)):
            post_frame(frames)
        frames.put(None)

    compute(LONG)
    frames = queue.SimpleQueue()
    threading.Thread(target=feed).start()
    while take_frame(frames):
        pass


def trickle(port):
    with socket.create_connection(("127.0.0.1", int(port))) as peer:
        for _ in range(int(LONG / 0.1)):
            peer.send(b".")
            time.sleep(0.1)


def await_for_ever():
    os.write(2, b"half a line")
    time.sleep(600)


globals()[sys.argv[1]](*sys.argv[2:])
