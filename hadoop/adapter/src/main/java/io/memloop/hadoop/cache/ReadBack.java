package io.memloop.hadoop.cache;

import java.io.IOException;

/**
 * MemLoop's own reading of a file that the same task has just written, such as a stored partition.
 * Stock Hadoop would not read those bytes at all, so they count as neither hits nor misses.
 */
public final class ReadBack {
  private static final ThreadLocal<Boolean> IS_OPENING = ThreadLocal.withInitial(() -> false);

  /** Opens one or more files, in the caller's thread. */
  public interface Opening<T> {
    T open() throws IOException;
  }

  private ReadBack() {}

  /** If {@code applies}, nothing is counted of the streams that {@code opening} opens. */
  public static <T> T open(boolean applies, Opening<T> opening) throws IOException {
    IS_OPENING.set(applies);
    try {
      return opening.open();
    } finally {
      IS_OPENING.remove();
    }
  }

  static boolean isOpening() {
    return IS_OPENING.get();
  }
}
