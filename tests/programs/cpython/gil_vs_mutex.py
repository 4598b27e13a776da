"""One thread holds a mutex and wants the GIL; the other holds the GIL and wants the mutex."""
import ctypes
import threading

drops_gil, keeps_gil = ctypes.CDLL(None), ctypes.PyDLL(None)
mutex = ctypes.create_string_buffer(40)
held = threading.Event()


def worker():
    drops_gil.pthread_mutex_lock(mutex)
    held.set()
    while mutex.raw[0] != 2:  # until the other thread has queued
        drops_gil.usleep(10_000)
    drops_gil.pthread_mutex_unlock(mutex)


def main():
    threading.Thread(target=worker).start()
    held.wait()
    print("READY", flush=True)
    keeps_gil.pthread_mutex_lock(mutex)


main()
