package io.memloop.hadoop.cache;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.Supplier;

/**
 * Lends each positioned read of a stream its own {@link CachedFile}, so that they run side by side.
 */
final class Cursors {
  private final Supplier<CachedFile> maker;

  /** The last one used comes first. There are no more than have ever been in use at once. */
  private final Deque<CachedFile> idle = new ArrayDeque<>();

  /** Counts the calls of {@link #release}, which a cursor that is lent meanwhile has missed. */
  private int releases;

  /** One read's use of a cursor. */
  final class Loan implements AutoCloseable {
    final CachedFile cursor;
    private final int releasesBefore = releases;

    private Loan(CachedFile cursor) {
      this.cursor = cursor;
    }

    @Override
    public void close() {
      synchronized (Cursors.this) {
        if (releases == releasesBefore) {
          idle.push(cursor);
          return;
        }
      }
      cursor.close();
    }
  }

  Cursors(Supplier<CachedFile> maker) {
    this.maker = maker;
  }

  /** One that is in the split of {@code position} already, or else the longest unused. */
  synchronized Loan lend(long position) {
    for (CachedFile cursor : idle) {
      if (cursor.isAt(position)) {
        idle.remove(cursor);
        return new Loan(cursor);
      }
    }
    return new Loan(idle.isEmpty() ? maker.get() : idle.removeLast());
  }

  /** Closes every cursor, each as soon as its read has ended. */
  void release() {
    CachedFile[] all;
    synchronized (this) {
      releases++;
      all = idle.toArray(new CachedFile[0]);
      idle.clear();
    }
    for (CachedFile cursor : all) {
      cursor.close();
    }
  }
}
