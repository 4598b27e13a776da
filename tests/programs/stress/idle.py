"""A pool with nothing to do."""
import queue
import threading

jobs = queue.Queue()
for _ in range(4):
    threading.Thread(target=jobs.get, daemon=True).start()
print("READY", flush=True)
input()
