package io.memloop.hadoop.cache;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;

/**
 * Writes bytes to a ticket off the caller's thread: the caller fills buffers, and a helper sends
 * them in turn. Each method throws only if the mount does not answer in time.
 */
final class Sender {
  /** The caller waits only when the mount has fallen this many buffers behind. */
  private static final int MOST_UNSENT = 4;

  private final Mount mount;
  private final Mount.Reply ticket;
  private Lease filling;

  /** Oldest first. Each says whether the ticket has taken its buffer, and all before it. */
  private final Deque<CompletableFuture<Boolean>> unsent = new ArrayDeque<>();

  Sender(Mount mount, Mount.Reply ticket) {
    this.mount = mount;
    this.ticket = ticket;
  }

  /** Takes what remains of {@code bytes}. Returns false if the ticket has refused earlier ones. */
  boolean add(ByteBuffer bytes) throws IOException {
    int limit = bytes.limit();
    while (bytes.hasRemaining()) {
      filling = filling == null ? Lease.of(Lease.LARGEST_BYTES) : filling;
      bytes.limit(bytes.position() + Math.min(bytes.remaining(), filling.bytes.remaining()));
      filling.bytes.put(bytes);
      bytes.limit(limit);
      if (!filling.bytes.hasRemaining() && !send(MOST_UNSENT)) {
        return false;
      }
    }
    return true;
  }

  /** Returns whether the ticket has taken every byte. */
  boolean flush() throws IOException {
    return send(0);
  }

  private boolean send(int mostLeft) throws IOException {
    if (filling != null) {
      Lease full = filling;
      filling = null;
      unsent.add(enqueue(full));
    }
    while (!unsent.isEmpty() && (unsent.size() > mostLeft || unsent.peek().isDone())) {
      if (!mount.await(unsent.peek())) {
        return false;
      }
      unsent.remove();
    }
    return true;
  }

  /** A helper that is still at an earlier buffer goes straight on to this one. */
  private CompletableFuture<Boolean> enqueue(Lease full) {
    CompletableFuture<Boolean> before =
        unsent.isEmpty() ? CompletableFuture.completedFuture(true) : unsent.peekLast();
    return before.thenCompose(
        isTaken ->
            !Mount.isOnHelper()
                ? mount.start(() -> write(full, isTaken))
                : CompletableFuture.completedFuture(write(full, isTaken)));
  }

  private boolean write(Lease full, boolean isWanted) {
    try {
      full.bytes.flip();
      while (isWanted && full.bytes.hasRemaining()) {
        ticket.channel.write(full.bytes);
      }
      return isWanted;
    } catch (IOException refused) {
      return false;
    } finally {
      full.end();
    }
  }

  /** Drops what has not been sent. */
  void close() {
    if (filling != null) {
      filling.end();
      filling = null;
    }
    ticket.close();
  }
}
