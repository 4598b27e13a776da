"""Hangs on Python's own locks. Runs the one named."""
import importlib.machinery
import io
import logging
import os
import queue
import sys
import threading
import time
import types
import warnings
from concurrent.futures import Future, ThreadPoolExecutor

cache_lock, stats_lock, registry_lock = threading.Lock(), threading.Lock(), threading.RLock()
both_inside = threading.Barrier(2)


def start(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    return thread


def take_both(first, second):
    with first:
        both_inside.wait()
        for _ in range(1):
            with second:  # the inner lock
                pass


def locks():
    start(take_both, cache_lock, stats_lock)
    take_both(stats_lock, cache_lock)


class Account:
    def __init__(self):
        self.guard = threading.Lock()

    def deposit(self):
        with self.guard:
            self.audit()

    def audit(self):
        with self.guard:
            pass


def relock():
    Account().deposit()


def condition():
    changed = threading.Condition(threading.Lock())
    start(take_both, changed, cache_lock)
    take_both(cache_lock, changed)


class Model:
    def __str__(self):
        both_inside.wait()
        with registry_lock:
            return "model"


def rlocks():
    logging.basicConfig(stream=open(os.devnull, "w"))
    start(logging.error, "serving %s", Model())
    with registry_lock:
        both_inside.wait()
        logging.error("registered")


def take(lock):
    with lock:
        pass


def join():
    with registry_lock:
        start(take, registry_lock).join()


class Plugin:
    """Finds and loads a module that joins a thread that imports it too."""

    def find_spec(self, name, *_):
        return importlib.machinery.ModuleSpec(name, self) if name == "plugin" else None

    def create_module(self, spec):
        return types.ModuleType(spec.name)

    def exec_module(self, module):
        start(importlib.import_module, module.__name__).join()


def imports():
    sys.meta_path.append(Plugin())
    importlib.import_module("plugin")


class Disk(io.RawIOBase):
    def writable(self):
        return True

    def write(self, data):
        both_inside.wait()
        take(registry_lock)
        return len(data)


def stream():
    output = io.BufferedWriter(Disk(), 1)
    with registry_lock:
        start(output.write, b"first")
        both_inside.wait()
        output.write(b"second")


def hold(lock):
    with lock:
        both_inside.wait()
        time.sleep(3600)


def fork_with(lock):
    warnings.simplefilter("ignore")
    start(hold, lock)
    both_inside.wait()
    if os.fork() == 0:
        take(lock)
    os.wait()


def fork_lock():
    fork_with(cache_lock)


def fork_rlock():
    fork_with(registry_lock)


def wait_in(changed):
    with changed:
        changed.wait()


def wait_for_signal(signal):
    with signal:
        signal.acquire()


def let_go_inside():
    with cache_lock:
        cache_lock.release()
        with stats_lock:
            both_inside.wait()
            both_inside.wait()
            with registry_lock:
                cache_lock.acquire()


def want_what_was_let_go():
    with registry_lock:
        both_inside.wait()
        take(cache_lock)


stopping, jobs, answer = threading.Event(), queue.Queue(), Future()


def look_alikes():
    """Nothing here is a deadlock: the first thread, which sleeps, could end every wait."""
    start(lambda: stopping.wait())
    start(lambda: jobs.get())
    start(lambda: answer.result())
    start(wait_in, threading.Condition(threading.Lock()))
    start(wait_for_signal, threading.Lock())
    pool = ThreadPoolExecutor(1)
    pool.submit(int).result()
    start(let_go_inside)
    both_inside.wait()
    cache_lock.acquire()
    start(want_what_was_let_go)
    time.sleep(3600)


globals()[sys.argv[1]]()
