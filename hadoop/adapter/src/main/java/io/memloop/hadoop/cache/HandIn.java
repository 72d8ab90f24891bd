package io.memloop.hadoop.cache;

import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * A missing split that this stream reads from HDFS, and passes on to the node as it goes. Whatever
 * is not handed in, the node fetches by itself.
 */
final class HandIn {
  /** A reader may skip this much at a time, and go back over this much in all. */
  private static final int LONGEST_GAP = 1 << 20;

  private final Mount mount;
  private final Sender sender;
  private final long end;

  /** The first byte that the node lacks. */
  private long next;

  private long readAgain;

  HandIn(Mount mount, Mount.Reply ticket) {
    this.mount = mount;
    sender = new Sender(mount, ticket);
    next = ticket.answer.ticket.start;
    end = ticket.answer.ticket.end;
  }

  /** Reads and hands in the bytes before {@code position}. Returns false if the hand-in is over. */
  boolean catchUp(long position, CachedFile.Fallback hdfs) {
    if (position <= next || position - next > LONGEST_GAP) {
      return position <= next;
    }
    Lease gap = Lease.of(position - next);
    try {
      boolean goesOn = true;
      while (goesOn && next < position) {
        gap.bytes.clear();
        gap.bytes.limit((int) Math.min(gap.bytes.capacity(), position - next));
        goesOn = add(next, gap.bytes, hdfs.read(next, gap.bytes));
      }
      return goesOn;
    } catch (IOException ofBytesThatTheReaderDoesNotWant) {
      return false;
    } finally {
      gap.end();
    }
  }

  /**
   * Takes the {@code count} bytes that have just been read into {@code read} from {@code position},
   * which is not past {@link #next}. Returns false if the hand-in is over.
   */
  boolean add(long position, ByteBuffer read, int count) {
    int fresh = (int) Math.max(0, position + count - next);
    ByteBuffer bytes = read.duplicate();
    bytes.flip();
    bytes.position(bytes.limit() - fresh);
    next += fresh;
    readAgain += count - fresh;
    try {
      boolean isTaken = sender.add(bytes);
      if (isTaken && next == end) {
        sender.flush();
      }
      return isTaken && next < end && readAgain <= LONGEST_GAP;
    } catch (IOException e) {
      mount.fault(e);
      return false;
    }
  }

  void close() {
    sender.close();
  }
}
