"""Healthy uses of the GIL and of locks. Runs the one named until a line comes in."""
import ctypes
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

drops_gil, keeps_gil = ctypes.CDLL(None), ctypes.PyDLL(None)
mutex = ctypes.create_string_buffer(40)
over = threading.Event()
cache_lock = threading.Lock()
jobs = queue.Queue()


def compute():
    sum(number * number for number in range(1000))


def hog():
    keeps_gil.usleep(300_000)
    time.sleep(0.01)


def tick():
    time.sleep(0.001)


def compute_under_mutex():
    drops_gil.pthread_mutex_lock(mutex)
    compute()
    drops_gil.pthread_mutex_unlock(mutex)


def sleep_under_mutex():
    drops_gil.pthread_mutex_lock(mutex)
    time.sleep(0.05)  # long enough that the other thread's next try finds it held
    drops_gil.pthread_mutex_unlock(mutex)


def try_mutex_keeping_gil():
    """For a second this is gil_vs_mutex.py, but it gives up."""
    deadline = (ctypes.c_long * 2)(int(time.time()) + 2, 0)
    if keeps_gil.pthread_mutex_timedlock(mutex, deadline) == 0:
        keeps_gil.pthread_mutex_unlock(mutex)
    else:
        print("GAVE UP", flush=True)
    time.sleep(0.01)


def idle():
    with ThreadPoolExecutor(2) as pool:
        pool.submit(compute)
        over.wait()


def refresh_cache():
    with cache_lock:
        time.sleep(0.02)
    time.sleep(0.002)


def look_up():
    with cache_lock:
        pass
    time.sleep(0.002)


def poll_jobs():
    try:
        jobs.get(timeout=0.05)
    except queue.Empty:
        pass


WORKLOADS = {
    "convoy": [refresh_cache, look_up, look_up, poll_jobs],
    "busy": [compute, compute, compute_under_mutex, compute_under_mutex],
    "idle": [idle, tick],
    "hog": [hog, tick],
    "backoff": [sleep_under_mutex, try_mutex_keeping_gil],
}


def repeat(step):
    while not over.is_set():
        step()


threads = [threading.Thread(target=repeat, args=[step]) for step in WORKLOADS[sys.argv[1]]]
for thread in threads:
    thread.start()
print("READY", flush=True)
sys.stdin.readline()
over.set()
for thread in threads:
    thread.join()
