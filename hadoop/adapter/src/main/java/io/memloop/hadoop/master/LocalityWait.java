package io.memloop.hadoop.master;

import java.util.HashMap;
import java.util.Map;

/**
 * Whether the waiting tasks of one phase are still held to their planned hosts. No I/O.
 *
 * <p>YARN can hold all requests of one priority or none. They are held until nothing has been
 * placed as planned for the length of the wait; then any node may take one.
 */
final class LocalityWait<T> {
  /** Enough for each node to report once. Work with nothing cached gains no more by waiting. */
  private static final long UNCACHED_WAIT_MILLIS = 1200;

  enum Wish {
    CACHED,
    SPREAD,
    /** A retry or a speculative attempt, which must be free to go elsewhere. */
    NONE
  }

  private final long waitMillis;
  private final Map<T, Wish> waiting = new HashMap<>();
  private final int[] counts = new int[Wish.values().length];
  private long since;
  private int asked;

  LocalityWait(long waitMillis) {
    this.waitMillis = waitMillis;
  }

  void add(T task, Wish wish) {
    waiting.put(task, wish);
    counts[wish.ordinal()]++;
  }

  /** Reduces are known long before they are asked for, so the wait starts with the asking. */
  void asking(int containers, long now) {
    if (containers > 0 && asked == 0) {
      since = now;
    }
    asked = containers;
  }

  void remove(T task, boolean placedAsPlanned, long now) {
    Wish wish = waiting.remove(task);
    if (wish != null) {
      counts[wish.ordinal()]--;
    }
    if (placedAsPlanned && wish == Wish.CACHED) {
      since = now;
    }
  }

  boolean isHeld(long now) {
    long wait =
        counts[Wish.CACHED.ordinal()] > 0 ? waitMillis : Math.min(waitMillis, UNCACHED_WAIT_MILLIS);
    return !waiting.isEmpty() && counts[Wish.NONE.ordinal()] == 0 && now - since < wait;
  }
}
