// A thread that waits for a lock that a virtual thread has. Reflection lets older JDKs compile it.
import java.util.concurrent.locks.*;

public class Virtual extends Stage {
    static final ReentrantLock lock = new ReentrantLock();

    public static void main(String[] arguments) throws Exception {
        Runnable hold = () -> {
            lock.lock();
            for (;;)
                LockSupport.park();
        };
        Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, hold);
        while (!lock.isLocked())
            Thread.sleep(1);
        System.out.println("LOADED");
        lock.lock();
    }
}
