// Allocates, collects and contends from one line of input to the next, beside an idle thread.
import java.util.ArrayList;
import java.util.concurrent.locks.LockSupport;

public class Healthy {
    static final ArrayList<byte[]> kept = new ArrayList<>();
    static volatile boolean stopping;

    static void allocate() {
        while (!stopping) {
            synchronized (kept) {
                if (kept.size() == 1000)
                    kept.clear();
                kept.add(new byte[4096]);
            }
        }
    }

    static Thread start(Runnable work) {
        Thread thread = new Thread(work);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        start(LockSupport::park);
        System.out.println("LOADED");
        System.in.read(new byte[64]);
        Thread[] workers = {start(Healthy::allocate), start(Healthy::allocate)};
        for (int i = 0; i < 100; i++) {
            System.gc();
            Thread.sleep(10);
        }
        stopping = true;
        for (Thread worker : workers)
            worker.join();
    }
}
