package io.memloop.hadoop.cache;

import io.memloop.hadoop.common.Json;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.StandardOpenOption;
import org.apache.hadoop.fs.FileSystem;

/**
 * One reader's way through one version of a file: from the mount where it has the split, else from
 * HDFS. After any fault of the mount it reads only HDFS, from the same position.
 */
final class CachedFile {
  /**
   * A reader looks at a file's header, at its footer, and a little past its own split. A split is
   * fetched only once more than this has been read of it, or the reader has sought it out.
   */
  private static final long GLANCE_BYTES = 1 << 20;

  private static final int BUFFER_BYTES = 128 << 10;
  private static final ByteBuffer EMPTY = ByteBuffer.allocate(0);

  /** Reads from HDFS, at least one byte and at most what {@code into} has room for. */
  interface Fallback {
    int read(long position, ByteBuffer into) throws IOException;
  }

  /** What is fixed when the file is opened. */
  static final class Version {
    Mount mount;
    Json reference;
    String job;
    Account account;
    long length;
    long firstBlockLength;
    FileSystem.Statistics hdfsStatistics;
  }

  private final Version version;
  private final Fallback hdfs;
  private final boolean sequential;

  private Mount.Ticket ticket;
  private long start;
  private long end;
  private Tally source;
  private Account.Entry entry;
  private boolean variant;
  private boolean passthrough;

  /** How much more of this split to read from HDFS before asking for it to be fetched. */
  private long glance;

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
      enter(position, isSoughtOut(position));
    } else if (ticket == null && glance <= 0) {
      enter(position, true);
    }
    int limit = into.limit();
    // One large read of HDFS could otherwise take the whole split as a glance.
    long most = Math.min(end - position, ticket == null ? Math.max(1, glance) : Long.MAX_VALUE);
    into.limit((int) Math.min(limit, into.position() + most));
    try {
      int count = ticket == null ? 0 : fromMount(position, into);
      if (count == 0) {
        count = hdfs.read(position, into);
        glance -= count;
        Tally.HDFS.add(count);
        entry.bytes += count;
      }
      lastEnd = position + count;
      return count;
    } finally {
      into.limit(limit);
    }
  }

  private boolean isSoughtOut(long position) {
    boolean inFooter =
        version.length - position < glanceOf(version.firstBlockLength)
            && position % version.firstBlockLength != 0;
    return version.firstBlockLength >= version.length
        || (sequential && position != lastEnd && position > 0 && !inFooter);
  }

  private static long glanceOf(long splitLength) {
    return Math.min(GLANCE_BYTES, splitLength / 2);
  }

  private void enter(long position, boolean fill) {
    release();
    Json request =
        Json.of("file", version.reference, "offset", position, "fill", fill, "job", version.job);
    Mount.Ticket issued;
    try {
      issued =
          version.mount.isUsable()
              ? version.mount.call("open_split", request, StandardOpenOption.READ)
              : null;
    } catch (IOException e) {
      version.mount.fault(e);
      issued = null;
    }
    Json answer = issued == null ? Json.of() : issued.answer.object("ticket");
    start = answer.number("start");
    end = answer.number("end");
    if (position < start || position >= end) {
      giveUp();
      return;
    }
    entry = version.account.entryFor(answer);
    ticket = issued.channel == null ? null : issued;
    glance = fill ? Long.MAX_VALUE : glanceOf(end - start);
    String tier = answer.text("source");
    source = tier.equals("memory") ? Tally.MEMORY : tier.equals("disk") ? Tally.DISK : Tally.HDFS;
    variant = answer.flag("variant");
    passthrough = answer.flag("passthrough");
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
      Mount.Ticket held = ticket;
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
    entry = version.account.entryFor(Json.of());
    end = version.length;
    glance = Long.MAX_VALUE;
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
