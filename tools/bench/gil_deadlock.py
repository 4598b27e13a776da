"""Deadlocks: one thread has a native mutex and needs the GIL, and the other the reverse."""
import ctypes
import threading

releasing_gil, keeping_gil = ctypes.CDLL(None), ctypes.PyDLL(None)
mutex = ctypes.create_string_buffer(64)
has_mutex = threading.Event()


def hold_mutex() -> None:
    releasing_gil.pthread_mutex_lock(mutex)
    has_mutex.set()
    while True:
        releasing_gil.usleep(10_000)


threading.Thread(target=hold_mutex).start()
has_mutex.wait()
print("ready", flush=True)
keeping_gil.pthread_mutex_lock(mutex)
