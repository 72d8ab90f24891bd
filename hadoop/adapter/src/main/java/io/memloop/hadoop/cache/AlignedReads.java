package io.memloop.hadoop.cache;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/**
 * Reads cached pages by way of a buffer that is aligned as they are. The kernel's copy is several
 * times slower into the buffers that Java allocates, which start just past a page's start; a second
 * copy, out of the processor's cache, costs far less than that.
 */
final class AlignedReads {
  private static final int PAGE = 4096;
  private static final int STEP_BYTES = 128 << 10;
  private static final ThreadLocal<ByteBuffer> BUFFER =
      ThreadLocal.withInitial(() -> allocate(STEP_BYTES + PAGE));

  private AlignedReads() {}

  /** A direct buffer of at least this size, which starts at a page's start where Java allows. */
  static ByteBuffer allocate(int bytes) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(bytes + 2 * PAGE);
    try {
      return (ByteBuffer)
          ByteBuffer.class.getMethod("alignedSlice", int.class).invoke(buffer, PAGE);
    } catch (ReflectiveOperationException beforeJava9) {
      return buffer;
    }
  }

  /** Fills {@code into} unless the file ends first, and returns the count. */
  static int read(FileChannel channel, long position, ByteBuffer into) throws IOException {
    ByteBuffer buffer = BUFFER.get();
    int done = 0;
    while (into.hasRemaining()) {
      int skew = (int) ((position + done) % PAGE);
      buffer.limit(skew + Math.min(STEP_BYTES, into.remaining()));
      buffer.position(skew);
      int count = channel.read(buffer, position + done);
      if (count <= 0) {
        break;
      }
      buffer.limit(skew + count);
      buffer.position(skew);
      into.put(buffer);
      done += count;
    }
    return done;
  }
}
