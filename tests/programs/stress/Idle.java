import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** A pool with nothing to do but collect its garbage now and then. */
public class Idle {
    public static void main(String[] arguments) throws Exception {
        Executors.newScheduledThreadPool(4).scheduleAtFixedRate(System::gc, 1, 20, TimeUnit.SECONDS);
        System.out.println("READY");
        System.in.read();
        System.exit(0);
    }
}
