"""Threads that queue for a pool of one connection."""
import sys
import threading
import time

pool = threading.Semaphore(1)


def get_connection():
    pool.acquire()


def query():
    for _ in range(20):
        get_connection()
        time.sleep(0.01)
        pool.release()
        time.sleep(0.002)


print("LOADED", flush=True)
sys.stdin.readline()
threads = [threading.Thread(target=query) for _ in range(5)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print("DONE", flush=True)
sys.stdin.readline()
