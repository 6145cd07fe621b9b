import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.embedded.EmbeddedChannel;
import io.netty.handler.codec.DelimiterBasedFrameDecoder;
import io.netty.handler.codec.FixedLengthFrameDecoder;
import io.netty.handler.codec.LengthFieldBasedFrameDecoder;
import io.netty.handler.codec.LineBasedFrameDecoder;
import io.netty.util.ResourceLeakDetector;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** The twin of framer_costs.c: each read is a fresh pooled direct buffer. */
public final class FramerCosts {
    static final int SEGMENT_BYTES = 1460, STREAM_BYTES = 256 << 10, MESSAGES = 10000, ROUNDS = 9;
    static final int MAX_FRAME_BYTES = 1 << 20;
    static final ByteBuf stream = Unpooled.directBuffer(STREAM_BYTES);
    static ChannelPipeline pipeline;
    static long framesSeen, bytesSeen;

    static final class FrameCounter extends ChannelInboundHandlerAdapter {
        @Override
        public void channelRead(ChannelHandlerContext ctx, Object frame) {
            framesSeen++;
            bytesSeen += ((ByteBuf) frame).readableBytes();
            ((ByteBuf) frame).release();
        }
    }

    static final class MessageCounter extends ChannelInboundHandlerAdapter {
        @Override
        public void channelRead(ChannelHandlerContext ctx, Object message) {
            framesSeen++;
        }
    }

    static final class Passer extends ChannelInboundHandlerAdapter {
        long passed;

        @Override
        public void channelRead(ChannelHandlerContext ctx, Object message) {
            passed++;
            ctx.fireChannelRead(message);
        }
    }

    static ChannelHandler framer(String name, int size) {
        switch (name) {
        case "length":
            return new LengthFieldBasedFrameDecoder(MAX_FRAME_BYTES, 0, 4, 0, 4);
        case "line":
            return new LineBasedFrameDecoder(MAX_FRAME_BYTES);
        case "delimiter":
            return new DelimiterBasedFrameDecoder(MAX_FRAME_BYTES,
                    Unpooled.copiedBuffer("$_", StandardCharsets.US_ASCII));
        case "fixed":
            return new FixedLengthFrameDecoder(size);
        default:
            throw new IllegalArgumentException(name);
        }
    }

    static int fillStream(String name, int size) {
        String ending = name.equals("line") ? "\r\n" : name.equals("delimiter") ? "$_" : "";
        int count = STREAM_BYTES / (size + 4);
        for (int i = 0; i < count; i++) {
            if (name.equals("length"))
                stream.writeInt(size);
            for (int at = 0; at < size; at++)
                stream.writeByte('a' + at % 26);
            stream.writeCharSequence(ending, StandardCharsets.US_ASCII);
        }
        return count;
    }

    static void feedStream() {
        for (int at = 0; at < stream.writerIndex(); at += SEGMENT_BYTES) {
            int len = Math.min(SEGMENT_BYTES, stream.writerIndex() - at);
            ByteBuf read = PooledByteBufAllocator.DEFAULT.directBuffer(2048);
            pipeline.fireChannelRead(read.writeBytes(stream, at, len));
            pipeline.fireChannelReadComplete();
        }
    }

    static void feedMessages() {
        for (int i = 0; i < MESSAGES; i++)
            pipeline.fireChannelRead(stream);
    }

    static double medianRound(Runnable feed, int frames, int size, double seconds) {
        double[] results = new double[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            long start = System.nanoTime(), elapsed, fed = 0;
            framesSeen = bytesSeen = 0;
            do {
                feed.run();
                fed += frames;
                elapsed = System.nanoTime() - start;
            } while (elapsed < seconds * 1e9 / ROUNDS);
            if (framesSeen != fed || bytesSeen != fed * size)
                throw new IllegalStateException("cannot find the frames");
            results[round] = (double) elapsed / fed;
        }
        Arrays.sort(results);
        return results[ROUNDS / 2];
    }

    static double nsPerFrame(Runnable feed, int frames, int size, double seconds) {
        // The first pass is for the compiler.
        medianRound(feed, frames, size, Math.max(seconds, 1));
        return medianRound(feed, frames, size, seconds);
    }

    static double nsPerHandler(int count, double seconds) {
        pipeline.addLast(new MessageCounter());
        double alone = nsPerFrame(FramerCosts::feedMessages, MESSAGES, 0, seconds / 2);
        for (int i = 0; i < count; i++)
            pipeline.addFirst(new Passer());
        return (nsPerFrame(FramerCosts::feedMessages, MESSAGES, 0, seconds / 2) - alone) / count;
    }

    static double nsInFramer(String name, int size, double seconds) {
        pipeline.addLast(framer(name, size), new FrameCounter());
        return nsPerFrame(FramerCosts::feedStream, fillStream(name, size), size, seconds);
    }

    public static void main(String[] args) {
        int size = Integer.parseInt(args[1]);
        double seconds = Double.parseDouble(args[2]);
        ResourceLeakDetector.setLevel(ResourceLeakDetector.Level.DISABLED);
        EmbeddedChannel channel = new EmbeddedChannel();
        channel.config().setAllocator(PooledByteBufAllocator.DEFAULT);
        pipeline = channel.pipeline();
        System.out.println(args[0].equals("pass") ? nsPerHandler(size, seconds)
                                                  : nsInFramer(args[0], size, seconds));
    }
}
