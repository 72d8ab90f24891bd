package io.memloop.hadoop.cache;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;

/**
 * Reads a ticket that the daemon serves, as it does without passthrough. Each call to it costs
 * several switches of thread, so for a reader that goes on in order the pieces are large, and the
 * next one is read while the last is being used.
 */
final class DaemonReads {
  private final Mount mount;
  private final Mount.Reply ticket;
  private final boolean readsAhead;
  private Piece current;
  private Piece next;
  private long lastEnd = -1;

  private final class Piece {
    final long start;
    final long end;
    private final Lease lease;
    private final CompletableFuture<ByteBuffer> filled;

    Piece(long start, long wanted) {
      this.start = start;
      lease = Lease.of(Math.min(wanted, ticket.answer.ticket.end - start));
      end = start + lease.bytes.remaining();
      filled = mount.start(() -> fill(lease.bytes));
    }

    private ByteBuffer fill(ByteBuffer bytes) throws IOException {
      while (bytes.hasRemaining()) {
        CachedFile.checked(ticket.channel.read(bytes, start + bytes.position()));
      }
      return bytes;
    }

    int read(long position, ByteBuffer into) throws IOException {
      ByteBuffer bytes = mount.await(filled);
      int count = (int) Math.min(into.remaining(), end - position);
      bytes.limit((int) (position - start) + count);
      bytes.position((int) (position - start));
      into.put(bytes);
      return count;
    }
  }

  DaemonReads(Mount mount, Mount.Reply ticket, boolean readsAhead) {
    this.mount = mount;
    this.ticket = ticket;
    this.readsAhead = readsAhead;
  }

  /** Reads at least one byte of the ticket's split. */
  int read(long position, ByteBuffer into) throws IOException {
    if (!covers(current, position)) {
      drop(current);
      current = next;
      next = null;
      if (!covers(current, position)) {
        drop(current);
        current = new Piece(position, into.remaining());
      }
      if (readsAhead && position == lastEnd && current.end < ticket.answer.ticket.end) {
        next = new Piece(current.end, Lease.LARGEST_BYTES);
      }
    }
    int count = current.read(position, into);
    lastEnd = position + count;
    if (lastEnd == current.end) {
      drop(current);
      current = null;
    }
    return count;
  }

  private static boolean covers(Piece piece, long position) {
    return piece != null && piece.start <= position && position < piece.end;
  }

  /** A helper that is late may still write to its buffer. */
  private static void drop(Piece piece) {
    if (piece != null) {
      piece.filled.whenComplete((bytes, failure) -> piece.lease.end());
    }
  }

  void close() {
    drop(current);
    drop(next);
    current = null;
    next = null;
  }
}
