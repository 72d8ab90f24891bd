package io.memloop.hadoop.cache;

import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;

/**
 * The buffers of all of this JVM's streams. Large ones take at most a sixteenth of the heap, so a
 * program that holds many files open is slowed a little, and does not run out of memory.
 */
final class Buffers {
  static final int SMALL_BYTES = 8 << 10;
  static final int LARGEST_BYTES = 256 << 10;

  private static final long MOST_LARGE = Runtime.getRuntime().maxMemory() / 16 / LARGEST_BYTES;

  /** Weak, so that a stream that is never closed gives its buffer back too. */
  private static final Set<byte[]> LARGE = Collections.newSetFromMap(new WeakHashMap<>());

  private Buffers() {}

  /**
   * An empty buffer of {@code wanted} bytes, or a small one if there is no room. It is {@code
   * present}, as it is, if that is no smaller; otherwise {@code present} is given back.
   */
  static ByteBuffer atLeast(int wanted, ByteBuffer present) {
    if (present.capacity() >= wanted) {
      return present;
    }
    synchronized (LARGE) {
      if (wanted > SMALL_BYTES && LARGE.size() < MOST_LARGE) {
        ByteBuffer large = ByteBuffer.allocate(wanted);
        LARGE.add(large.array());
        LARGE.remove(present.array());
        return large;
      }
    }
    int small = Math.min(wanted, SMALL_BYTES);
    return present.capacity() >= small ? present : ByteBuffer.allocate(small);
  }

  static void giveBack(ByteBuffer buffer) {
    if (buffer.capacity() > SMALL_BYTES) {
      synchronized (LARGE) {
        LARGE.remove(buffer.array());
      }
    }
  }
}
