import io.netty.channel.EventLoop;
import io.netty.channel.nio.NioEventLoopGroup;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** timer_lateness.c, on Netty, whose loop always sleeps: TimerLateness FLOOD SAMPLES. */
public final class TimerLateness {
    static final long DELAY_NS = 1_000_000;
    static final EventLoop LOOP = new NioEventLoopGroup(1).next();
    static final CountDownLatch FINISHED = new CountDownLatch(1);

    static double[] latenessUs;
    static int taken;
    static long dueNs;

    static void takeSample() {
        long nowNs = System.nanoTime();
        if (dueNs != 0) {
            latenessUs[taken++] = (nowNs - dueNs) / 1000.0;
        }
        if (taken == latenessUs.length) {
            FINISHED.countDown();
            return;
        }
        dueNs = System.nanoTime() + DELAY_NS;
        LOOP.schedule(TimerLateness::takeSample, DELAY_NS, TimeUnit.NANOSECONDS);
    }

    static void flood() {
        LOOP.execute(TimerLateness::flood);
    }

    public static void main(String[] args) throws InterruptedException {
        int samples = Integer.parseInt(args[1]);
        latenessUs = new double[2 * samples];
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            flood();
        }
        LOOP.execute(TimerLateness::takeSample);
        FINISHED.await();
        double[] warm = Arrays.copyOfRange(latenessUs, samples, 2 * samples);
        Arrays.sort(warm);
        System.out.println(warm[(samples - 1) / 2] + " " + warm[(int) ((samples - 1) * 0.99)]);
        System.exit(0);
    }
}
