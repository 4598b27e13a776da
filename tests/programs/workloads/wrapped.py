"""Threads that queue for a few locks, which the program takes through a class of its own."""
import itertools
import threading
import time


class RowLock:
    def __init__(self):
        self.inner = threading.Lock()

    def __enter__(self):
        self.inner.acquire()

    def __exit__(self, *_):
        self.inner.release()


def update_row(lock):
    with lock:
        time.sleep(0.005)


def work(locks):
    for lock in itertools.cycle(locks):
        update_row(lock)


def main():
    locks = [RowLock() for _ in range(3)]
    for _ in range(8):
        threading.Thread(target=work, args=[locks]).start()
    print("READY", flush=True)


main()
