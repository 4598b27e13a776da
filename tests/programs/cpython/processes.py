"""Hangs in multiprocessing, and healthy programs that look like them. Runs the one named."""
import multiprocessing
import os
import queue
import signal
import sys
import time

context = multiprocessing.get_context("fork")
accounts, ledger = context.Lock(), context.RLock()


def stay(*_):
    print("SETTLED", flush=True)
    time.sleep(3600)


def die_at_three(number):
    if number == 3:
        os.kill(os.getpid(), signal.SIGKILL)


def killed_worker():
    with context.Pool(3) as pool:
        pool.map(die_at_three, range(8), chunksize=1)


def long_task():
    with context.Pool(3) as pool:
        pool.apply(stay)


def slow_input():
    with context.Pool(3) as pool:
        print("SETTLED", flush=True)
        next(pool.imap(abs, iter(queue.SimpleQueue().get, None)))


def slow_callback():
    with context.Pool(3) as pool:
        pool.apply_async(abs, [1], callback=stay).get()


def idle_pool():
    with context.Pool(3):
        stay()


def full_semaphore():
    room = context.Semaphore(1)
    with room:
        print("SETTLED", flush=True)
        with room:
            pass


def take_both(first, second, both_inside):
    with first:
        both_inside.wait()
        with second:
            pass


def locks():
    both_inside = context.Barrier(2)
    context.Process(target=take_both, args=(accounts, ledger, both_inside)).start()
    take_both(ledger, accounts, both_inside)


def post_entries():
    while True:
        with accounts:
            time.sleep(0.005)
        time.sleep(0.001)


def convoy():
    for _ in range(3):
        context.Process(target=post_entries).start()
    stay()


globals()[sys.argv[1]]()
