// A thread that waits for a monitor in compiled code, three inlined calls deep.
public class Inlined extends Stage {
    static final Object busy = new Object();
    static Counter counter = new Counter();

    static class Counter {
        int count;

        void add() {
            count++;
        }
    }

    // Loading this makes the JVM discard the code that took add() to have one version.
    static class OtherCounter extends Counter {
        void add() {}
    }

    static void inner(Object monitor) {
        synchronized (monitor) { // inner waits here
            counter.add();
        }
    }

    static void middle(Object monitor) {
        inner(monitor); // middle waits here
    }

    static void outer(Object monitor) {
        middle(monitor); // outer waits here
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 100_000; i++)
            outer(busy);
        synchronized (busy) {
            awaitState(start("compiled", () -> outer(busy)), Thread.State.BLOCKED);
            if (arguments.length > 0 && arguments[0].equals("discarded"))
                Class.forName("Inlined$OtherCounter");
            System.out.println("LOADED");
            System.in.read();
        }
    }
}
