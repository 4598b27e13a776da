// Waits that look like cycles and are none, beside threads that contend while the heap moves.
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

public class NoDeadlock extends Stage {
    static final Object ledger = new Object();
    static final Lock queue = new ReentrantLock();
    static volatile Object garbage;

    static void timedTries() throws InterruptedException {
        Lock first = new ReentrantLock(), second = new ReentrantLock();
        CyclicBarrier barrier = new CyclicBarrier(2);
        start("patient", () -> {
            first.lock();
            meet(barrier);
            second.lock();
        });
        start("trying", () -> {
            second.lock();
            meet(barrier);
            first.tryLock(1, TimeUnit.HOURS);
        });
    }

    static void timedJoin() {
        Object monitor = new Object();
        start("joining", () -> {
            synchronized (monitor) {
                start("joined", () -> {
                    synchronized (monitor) {
                        monitor.notify();
                    }
                }).join(3_600_000);
            }
        });
    }

    // Anybody may notify a thread's object, so this is no join.
    static void waitOnThread() {
        Object monitor = new Object();
        start("waiting", () -> {
            synchronized (monitor) {
                Thread other = start("waited on", () -> {
                    synchronized (monitor) {
                        monitor.notify();
                    }
                });
                synchronized (other) {
                    other.wait();
                }
            }
        });
    }

    static void idlePool() {
        ThreadPoolExecutor pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(4);
        pool.prestartAllCoreThreads();
    }

    // It takes a moment to give the lock to the next thread, so the holder keeps it for longer.
    static void post() throws InterruptedException {
        synchronized (ledger) {
            Thread.sleep(20);
        }
    }

    static void enqueue() throws InterruptedException {
        queue.lock();
        try {
            Thread.sleep(20);
        } finally {
            queue.unlock();
        }
    }

    static void repeat(String name, int threads, Step step) {
        for (int i = 0; i < threads; i++) {
            start(name, () -> {
                for (;;) {
                    step.run();
                    Thread.sleep(1);
                }
            });
        }
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("cycles")) {
            timedTries();
            timedJoin();
            waitOnThread();
        }
        idlePool();
        repeat("poster", 4, NoDeadlock::post);
        repeat("producer", 4, NoDeadlock::enqueue);
        repeat("allocator", 1, () -> garbage = new byte[100_000]);
        System.out.println("LOADED");
        System.in.read();
    }
}
