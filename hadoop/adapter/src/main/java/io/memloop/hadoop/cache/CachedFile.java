package io.memloop.hadoop.cache;

import io.memloop.hadoop.contract.Messages.FileRef;
import io.memloop.hadoop.contract.Messages.OpenSplit;
import io.memloop.hadoop.contract.Messages.Read;
import io.memloop.hadoop.contract.Messages.Ticket;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.StandardOpenOption;
import org.apache.hadoop.fs.FileSystem;

/**
 * One reader's way through one version of a file: from the mount where it has the split, else from
 * HDFS. After any fault of the mount it reads only HDFS, from the same position.
 */
final class CachedFile {
  private static final int BUFFER_BYTES = 128 << 10;
  private static final ByteBuffer EMPTY = ByteBuffer.allocate(0);

  /** Reads from HDFS, at least one byte and at most what {@code into} has room for. */
  interface Fallback {
    int read(long position, ByteBuffer into) throws IOException;
  }

  /** What is fixed when the file is opened. */
  static final class Version {
    Mount mount;
    FileRef reference;
    String job;
    Account account;
    long length;
    FileSystem.Statistics hdfsStatistics;
  }

  private final Version version;
  private final Fallback hdfs;
  private final boolean sequential;

  private Mount.Reply ticket;
  private long start;
  private long end;
  private Tally source;
  private Read entry;
  private boolean variant;
  private boolean passthrough;

  /** How much more of this split to read from HDFS before asking for it to be fetched. */
  private long uncached;

  private ByteBuffer buffer = EMPTY;
  private long bufferStart;
  private long lastEnd;

  /** Bytes that were taken straight from the buffer, and are not in a tally yet. */
  private int untallied;

  CachedFile(Version version, Fallback hdfs, boolean sequential) {
    this.version = version;
    this.hdfs = hdfs;
    this.sequential = sequential;
  }

  /**
   * Takes {@code count} bytes if the buffer has them all, and returns where they start in {@link
   * #buffered}; else -1. Record readers ask for a few bytes at a time, so this must cost little.
   */
  int take(long position, int count) {
    long offset = position - bufferStart;
    if (offset < 0 || offset + count > buffer.limit()) {
      return -1;
    }
    untallied += count;
    lastEnd = position + count;
    if (untallied > BUFFER_BYTES) {
      tally(0);
    }
    return (int) offset;
  }

  byte[] buffered() {
    return buffer.array();
  }

  private void tally(int fresh) {
    long count = (long) fresh + untallied;
    untallied = 0;
    source.add(count);
    entry.bytes += count;
    if (variant) {
      Tally.VARIANT.add(count);
    } else if (source == Tally.HDFS) {
      version.hdfsStatistics.incrementBytesRead(count);
    }
  }

  /** Reads at least one byte. The position is inside the file, and {@code into} has room. */
  int read(long position, ByteBuffer into) throws IOException {
    if (position < start || position >= end) {
      enter(position, false);
    }
    if (ticket == null && uncached <= 0) {
      enter(position, true);
    }
    int limit = into.limit();
    // One large read of HDFS could otherwise take the whole split uncached.
    long most = Math.min(end - position, ticket == null ? Math.max(1, uncached) : Long.MAX_VALUE);
    into.limit((int) Math.min(limit, into.position() + most));
    try {
      int count = ticket == null ? 0 : fromMount(position, into);
      if (count == 0) {
        count = hdfs.read(position, into);
        uncached -= count;
        Tally.HDFS.add(count);
        entry.bytes += count;
      }
      lastEnd = position + count;
      return count;
    } finally {
      into.limit(limit);
    }
  }

  /** Unless told to {@code fill}, the node decides whether a split that it lacks is fetched yet. */
  private void enter(long position, boolean fill) {
    release();
    OpenSplit request = new OpenSplit();
    request.file = version.reference;
    request.offset = position;
    request.fill = fill;
    request.job = version.job;
    request.sought = sequential && position != lastEnd && position > 0;
    Mount.Reply reply = null;
    try {
      if (version.mount.isUsable()) {
        reply = version.mount.call(call -> call.openSplit = request, StandardOpenOption.READ);
      }
    } catch (IOException e) {
      version.mount.fault(e);
    }
    Ticket issued = reply == null ? null : reply.answer.ticket;
    if (issued == null || position < issued.start || position >= issued.end) {
      giveUp();
      return;
    }
    start = issued.start;
    end = issued.end;
    entry = version.account.entryFor(issued);
    ticket = reply.channel == null ? null : reply;
    uncached = fill ? Long.MAX_VALUE : issued.uncachedBytes;
    String tier = issued.source;
    source = tier.equals("memory") ? Tally.MEMORY : tier.equals("disk") ? Tally.DISK : Tally.HDFS;
    variant = issued.variant;
    passthrough = issued.passthrough;
  }

  /** Returns 0 after a fault. */
  private int fromMount(long position, ByteBuffer into) {
    int before = into.position();
    try {
      int count =
          passthrough && into.remaining() >= BUFFER_BYTES / 4
              ? checked(AlignedReads.read(ticket.channel, position, into))
              : throughBuffer(position, into);
      tally(count);
      return count;
    } catch (IOException e) {
      version.mount.fault(e);
      into.position(before);
      giveUp();
      return 0;
    }
  }

  private int throughBuffer(long position, ByteBuffer into) throws IOException {
    if (position < bufferStart || position >= bufferStart + buffer.limit()) {
      int wanted = (int) Math.min(BUFFER_BYTES, sequential ? end - position : into.remaining());
      ByteBuffer target = Buffers.atLeast(wanted, buffer);
      // A helper that misses its deadline may still write to it later.
      buffer = EMPTY;
      target.clear();
      target.limit(Math.min(wanted, target.capacity()));
      Mount.Reply held = ticket;
      checked(
          passthrough
              ? AlignedReads.read(held.channel, position, target)
              : version.mount.await(
                  version.mount.start(() -> held.channel.read(target, position))));
      target.flip();
      buffer = target;
      bufferStart = position;
    }
    int offset = (int) (position - bufferStart);
    int count = Math.min(into.remaining(), buffer.limit() - offset);
    into.put(buffer.array(), offset, count);
    return count;
  }

  private static int checked(int count) throws IOException {
    if (count <= 0) {
      throw new IOException("a cached split ends early");
    }
    return count;
  }

  private void giveUp() {
    release();
    entry = version.account.entryFor(new Ticket());
    end = version.length;
    uncached = Long.MAX_VALUE;
  }

  /** Lets go of the split. The next read asks for it again. */
  void release() {
    if (ticket != null) {
      tally(0);
      ticket.close();
    }
    ticket = null;
    start = 0;
    end = 0;
    Buffers.giveBack(buffer);
    buffer = EMPTY;
  }
}
