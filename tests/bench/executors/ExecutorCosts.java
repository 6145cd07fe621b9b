import io.netty.channel.EventLoop;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.util.concurrent.FutureListener;
import io.netty.util.concurrent.Promise;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.RecursiveAction;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** executor_costs.c, on Netty and the JDK: same arguments, same work, same output. */
public final class ExecutorCosts {
    static final int OPERATIONS = 1_000_000;
    static final int ROUND_TRIPS = 2_000;
    static final int TIMER_OPERATIONS = 200_000;
    static final int BURST = 1_000;
    static final int FIBONACCI_OF = 30;
    static final int FIBONACCI = 832_040;
    static final int FORKS = 1_346_268;
    static final long HOUR_NS = 3_600_000_000_000L;

    /** Only the middle is used, so that the count has its cache lines to itself. */
    static final long[] COUNT = new long[64];
    static final int MIDDLE = 32;
    static final Runnable COUNTER = () -> COUNT[MIDDLE]++;
    static final Callable<Object> NOTHING = () -> null;
    static final EventLoop LOOP = new NioEventLoopGroup(1).next();

    static Future<?>[] timers;
    static long randomState = 1;

    static long randomBelow(long bound) {
        randomState = randomState * 6364136223846793005L + 1442695040888963407L;
        return (randomState >>> 32) * bound >>> 32;
    }

    static void expect(boolean isRight) {
        if (!isRight) {
            throw new IllegalStateException("cannot confirm the work done");
        }
    }

    static int executeFromOutside() throws Exception {
        COUNT[MIDDLE] = 0;
        for (int i = 0; i < OPERATIONS; i++) {
            LOOP.execute(COUNTER);
        }
        LOOP.submit(NOTHING).get();
        expect(COUNT[MIDDLE] == OPERATIONS);
        return OPERATIONS;
    }

    static int executeFromInside() throws Exception {
        CountDownLatch finished = new CountDownLatch(1);
        COUNT[MIDDLE] = 0;
        LOOP.execute(new Runnable() {
            int burstsLeft = OPERATIONS / BURST;

            @Override
            public void run() {
                if (burstsLeft-- == 0) {
                    finished.countDown();
                    return;
                }
                for (int i = 0; i < BURST; i++) {
                    LOOP.execute(COUNTER);
                }
                LOOP.execute(this);
            }
        });
        finished.await();
        expect(COUNT[MIDDLE] == OPERATIONS);
        return OPERATIONS;
    }

    static int roundTrip() throws Exception {
        for (int i = 0; i < ROUND_TRIPS; i++) {
            LOOP.submit(NOTHING).get();
        }
        return ROUND_TRIPS;
    }

    static Future<?> scheduleFarOff(ScheduledExecutorService executor) {
        long delayNs = HOUR_NS + randomBelow(3_600_000_000L) * 1000;
        return executor.schedule(NOTHING, delayNs, TimeUnit.NANOSECONDS);
    }

    static int churnTimers(ScheduledExecutorService executor, int size) {
        if (timers == null) {
            timers = new Future<?>[size];
            for (int i = 0; i < size; i++) {
                timers[i] = scheduleFarOff(executor);
            }
        }
        for (int i = 0; i < TIMER_OPERATIONS; i++) {
            int index = (int) randomBelow(size);
            expect(timers[index].cancel(false));
            timers[index] = scheduleFarOff(executor);
        }
        return TIMER_OPERATIONS;
    }

    static int completePromises() {
        FutureListener<Object> listener = future -> COUNT[MIDDLE] += future.isSuccess() ? 1 : 0;
        COUNT[MIDDLE] = 0;
        for (int i = 0; i < OPERATIONS; i++) {
            Promise<Object> promise = LOOP.newPromise();
            promise.addListener(listener);
            promise.setSuccess(null);
        }
        expect(COUNT[MIDDLE] == OPERATIONS);
        return OPERATIONS;
    }

    static int poolExecute(ExecutorService pool) {
        AtomicLong count = new AtomicLong();
        Runnable task = count::incrementAndGet;
        for (int i = 0; i < OPERATIONS; i++) {
            pool.execute(task);
        }
        while (count.get() < OPERATIONS) {
            LockSupport.parkNanos(100_000);
        }
        return OPERATIONS;
    }

    @SuppressWarnings("serial")
    static final class Fibonacci extends RecursiveAction {
        final int n;
        int result;

        Fibonacci(int n) {
            this.n = n;
        }

        @Override
        protected void compute() {
            if (n < 2) {
                result = n;
                return;
            }
            Fibonacci left = new Fibonacci(n - 1);
            Fibonacci right = new Fibonacci(n - 2);
            left.fork();
            right.compute();
            left.join();
            result = left.result + right.result;
        }
    }

    static int forkJoin(ForkJoinPool pool) {
        Fibonacci root = new Fibonacci(FIBONACCI_OF);
        pool.invoke(root);
        expect(root.result == FIBONACCI);
        return FORKS;
    }

    static Callable<Integer> roundFor(String name, int size) {
        switch (name) {
        case "outside":
            return ExecutorCosts::executeFromOutside;
        case "inside":
            return ExecutorCosts::executeFromInside;
        case "round-trip":
            return ExecutorCosts::roundTrip;
        case "timers":
            return () -> LOOP.submit(() -> churnTimers(LOOP, size)).get();
        case "promises":
            return () -> LOOP.submit(ExecutorCosts::completePromises).get();
        case "pool":
            ExecutorService fixed = Executors.newFixedThreadPool(size);
            return () -> poolExecute(fixed);
        case "pool-timers":
            ScheduledThreadPoolExecutor scheduled = new ScheduledThreadPoolExecutor(1);
            scheduled.setRemoveOnCancelPolicy(true);
            return () -> churnTimers(scheduled, size);
        case "fork-join":
            ForkJoinPool stealing = new ForkJoinPool(size);
            return () -> forkJoin(stealing);
        default:
            throw new IllegalArgumentException("no such case: " + name);
        }
    }

    static double medianCostNs(Callable<Integer> round, double seconds) throws Exception {
        List<Double> costs = new ArrayList<>();
        long endNs = System.nanoTime() + (long) (seconds * 1e9);
        while (costs.size() < 3 || System.nanoTime() < endNs) {
            long startNs = System.nanoTime();
            int operations = round.call();
            costs.add((double) (System.nanoTime() - startNs) / operations);
        }
        Collections.sort(costs);
        return costs.get((costs.size() - 1) / 2);
    }

    public static void main(String[] args) {
        try {
            Callable<Integer> round = roundFor(args[0], Integer.parseInt(args[1]));
            medianCostNs(round, Double.parseDouble(args[2]));
            System.out.println(medianCostNs(round, Double.parseDouble(args[2])));
        } catch (Exception error) {
            error.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
