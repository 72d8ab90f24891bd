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
 * HDFS, with a copy for the mount. After any fault of the mount it reads only HDFS, from the same
 * position.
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

    /** Null if the node is not to be asked for it. */
    FileRef reference;

    /** Whether the node has opened it too, and so need not ask HDFS again. */
    boolean isOpened;

    /** Null if HDFS's stream does not check its bytes, which are then not fit to be handed in. */
    Provenance provenance;

    String job;
    String user;

    /** False for a {@link ReadBack}. */
    boolean isCounted;

    long length;
    FileSystem.Statistics hdfsStatistics;
  }

  private final Version version;
  private final Account account;
  private final Fallback positioned;

  /** Null for a reader that reads only at positions. */
  private final Fallback inOrder;

  private Mount.Reply ticket;

  /** Null where the kernel serves the ticket. */
  private DaemonReads daemon;

  private HandIn handIn;
  private long start;
  private long end;
  private Tally source;
  private Read entry;
  private boolean variant;

  /** How much more of this split to read from HDFS before asking for it to be fetched. */
  private long uncached;

  private ByteBuffer buffer = EMPTY;
  private long bufferStart;
  private long lastEnd;

  /** Bytes that were taken straight from the buffer, and are not in a tally yet. */
  private int untallied;

  CachedFile(Version version, Fallback positioned, Fallback inOrder) {
    this.version = version;
    this.positioned = positioned;
    this.inOrder = inOrder;
    account = new Account(version.mount, version.job, version.user);
  }

  /** Whether it is in the split that has this position. */
  boolean isAt(long position) {
    return start <= position && position < end;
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
    count(source, count);
    if (variant && version.isCounted) {
      Tally.VARIANT.add(count);
    } else if (source == Tally.HDFS) {
      version.hdfsStatistics.incrementBytesRead(count);
    }
  }

  /** The job's counters and the node's account get the same bytes. */
  private void count(Tally from, long bytes) {
    if (version.isCounted) {
      from.add(bytes);
      entry.bytes += bytes;
    }
  }

  /** Reads at least one byte. The position is inside the file, and {@code into} has room. */
  int read(long position, ByteBuffer into) throws IOException {
    if (!isAt(position)) {
      enter(position, false, true);
    }
    if (ticket == null && uncached <= 0) {
      enter(position, true, true);
    }
    if (handIn != null && !handIn.catchUp(position, this::readForTheNode)) {
      enter(position, true, false);
    }
    int limit = into.limit();
    // One large read of HDFS could otherwise take the whole split uncached.
    long most = Math.min(end - position, ticket == null ? Math.max(1, uncached) : Long.MAX_VALUE);
    into.limit((int) Math.min(limit, into.position() + most));
    try {
      int count = ticket == null ? 0 : fromMount(position, into);
      if (count == 0) {
        count = fromHdfs(position, into);
      }
      lastEnd = position + count;
      return count;
    } finally {
      into.limit(limit);
    }
  }

  private int fromHdfs(long position, ByteBuffer into) throws IOException {
    int count = (inOrder == null ? positioned : inOrder).read(position, into);
    uncached -= count;
    count(Tally.HDFS, count);
    if (handIn != null
        && !(version.provenance.vouchesForLastRead(position)
            && handIn.add(position, into, count))) {
      // The node has it all, or fetches the rest, which this reader then need not fetch too.
      if (isAt(position + count)) {
        enter(position + count, true, false);
      } else {
        release();
      }
    }
    return count;
  }

  /** Bytes that the reader has left out. HDFS's stream stays where it is unless they come next. */
  private int readForTheNode(long position, ByteBuffer into) throws IOException {
    boolean isNext = position == lastEnd;
    int count = (isNext ? inOrder : positioned).read(position, into);
    lastEnd += isNext ? count : 0;
    Provenance provenance = version.provenance;
    version.hdfsStatistics.incrementBytesRead(-count);
    version.hdfsStatistics.incrementBytesReadErasureCoded(provenance.isStriped() ? -count : 0);
    if (isNext ? provenance.vouchesForLastRead(position) : provenance.vouchesFor(position, count)) {
      return count;
    }
    throw new IOException("another file has taken the name");
  }

  /** Unless told to {@code fill}, the node decides whether a split that it lacks is cached yet. */
  private void enter(long position, boolean fill, boolean mayHandIn) {
    release();
    OpenSplit request = new OpenSplit();
    request.file = version.reference;
    request.offset = position;
    request.fill = fill;
    request.job = version.job;
    request.sought = inOrder != null && position != lastEnd && position > 0;
    request.isOpened = version.isOpened;
    request.handsIn = mayHandIn && inOrder != null && version.provenance != null;
    Mount.Reply reply = null;
    try {
      if (version.reference != null && version.mount.isUsable()) {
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
    entry = account.entryFor(issued);
    if (issued.handIn) {
      handIn = new HandIn(version.mount, reply);
    } else if (reply.channel != null) {
      ticket = reply;
      daemon = issued.passthrough ? null : new DaemonReads(version.mount, reply, inOrder != null);
    }
    uncached = fill || issued.handIn ? Long.MAX_VALUE : issued.uncachedBytes;
    String tier = issued.source;
    source = tier.equals("memory") ? Tally.MEMORY : tier.equals("disk") ? Tally.DISK : Tally.HDFS;
    variant = issued.variant;
  }

  /** Returns 0 after a fault. */
  private int fromMount(long position, ByteBuffer into) {
    int before = into.position();
    try {
      int count =
          into.remaining() >= BUFFER_BYTES / 4 && !isBuffered(position)
              ? fromTicket(position, into)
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

  private int fromTicket(long position, ByteBuffer into) throws IOException {
    return daemon == null
        ? checked(AlignedReads.read(ticket.channel, position, into))
        : daemon.read(position, into);
  }

  private boolean isBuffered(long position) {
    return bufferStart <= position && position < bufferStart + buffer.limit();
  }

  private int throughBuffer(long position, ByteBuffer into) throws IOException {
    if (!isBuffered(position)) {
      int wanted =
          (int) Math.min(BUFFER_BYTES, inOrder != null ? end - position : into.remaining());
      buffer = Buffers.atLeast(wanted, buffer);
      buffer.clear();
      buffer.limit(Math.min(wanted, buffer.capacity()));
      fromTicket(position, buffer);
      buffer.flip();
      bufferStart = position;
    }
    int offset = (int) (position - bufferStart);
    int count = Math.min(into.remaining(), buffer.limit() - offset);
    into.put(buffer.array(), offset, count);
    return count;
  }

  static int checked(int count) throws IOException {
    if (count <= 0) {
      throw new IOException("a cached split ends early");
    }
    return count;
  }

  private void giveUp() {
    release();
    entry = account.entryFor(new Ticket());
    end = version.length;
    uncached = Long.MAX_VALUE;
  }

  /** Lets go of the split. The next read asks for it again. */
  private void release() {
    if (daemon != null) {
      daemon.close();
    }
    if (handIn != null) {
      handIn.close();
    }
    if (ticket != null) {
      tally(0);
      ticket.close();
    }
    ticket = null;
    daemon = null;
    handIn = null;
    start = 0;
    end = 0;
    Buffers.giveBack(buffer);
    buffer = EMPTY;
  }

  /** The same, and tells the node what has been read. */
  void close() {
    release();
    account.settle();
  }
}
