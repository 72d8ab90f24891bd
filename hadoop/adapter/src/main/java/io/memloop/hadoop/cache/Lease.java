package io.memloop.hadoop.cache;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.Set;
import java.util.WeakHashMap;

/**
 * A buffer for one transfer to or from the mount's daemon. A few large ones are kept outside the
 * heap, where the kernel reaches them without a further copy. Other transfers get the heap's.
 */
final class Lease {
  static final int LARGEST_BYTES = 1 << 20;

  private static long mostDirect =
      Math.min(16, Runtime.getRuntime().maxMemory() / 16 / LARGEST_BYTES);
  private static final Deque<ByteBuffer> IDLE = new ArrayDeque<>();

  /** Weak, so that a stream that is never closed does not use them up. */
  private static final Set<Lease> LENT = Collections.newSetFromMap(new WeakHashMap<>());

  /** Empty, with room for what was wanted or for less. */
  final ByteBuffer bytes;

  private Lease(ByteBuffer bytes, long wanted) {
    this.bytes = bytes;
    bytes.clear();
    bytes.limit((int) Math.min(wanted, bytes.capacity()));
  }

  static Lease of(long wanted) {
    synchronized (IDLE) {
      if (wanted > Buffers.SMALL_BYTES && (!IDLE.isEmpty() || addDirect())) {
        Lease lease = new Lease(IDLE.pop(), Math.min(wanted, LARGEST_BYTES));
        LENT.add(lease);
        return lease;
      }
    }
    int size = (int) Math.min(wanted, Buffers.LARGEST_BYTES);
    return new Lease(Buffers.atLeast(size, ByteBuffer.allocate(0)), wanted);
  }

  private static boolean addDirect() {
    try {
      return LENT.size() < mostDirect && IDLE.add(AlignedReads.allocate(LARGEST_BYTES));
    } catch (OutOfMemoryError pastMaxDirectMemorySize) {
      mostDirect = LENT.size();
      return false;
    }
  }

  /** Call only once no helper can reach the buffer any more. */
  void end() {
    if (!bytes.isDirect()) {
      Buffers.giveBack(bytes);
    }
    synchronized (IDLE) {
      if (LENT.remove(this)) {
        IDLE.push(bytes);
      }
    }
  }
}
