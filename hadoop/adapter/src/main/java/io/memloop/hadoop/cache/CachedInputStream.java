package io.memloop.hadoop.cache;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.hadoop.fs.ByteBufferPositionedReadable;
import org.apache.hadoop.fs.ByteBufferReadable;
import org.apache.hadoop.fs.CanSetDropBehind;
import org.apache.hadoop.fs.CanSetReadahead;
import org.apache.hadoop.fs.CanUnbuffer;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSExceptionMessages;
import org.apache.hadoop.fs.FSInputStream;
import org.apache.hadoop.fs.StreamCapabilities;

/** The contract of HDFS's input stream, over {@link CachedFile}. */
final class CachedInputStream extends FSInputStream
    implements ByteBufferReadable,
        ByteBufferPositionedReadable,
        CanSetDropBehind,
        CanSetReadahead,
        CanUnbuffer,
        StreamCapabilities {
  private final FSDataInputStream hdfs;
  private final long length;
  private final CachedFile inOrder;
  private final Cursors positioned;
  private final ByteBuffer oneByte = ByteBuffer.allocate(1);
  private long position;
  private volatile boolean closed;

  /** Where the last read in order ended, unless HDFS's stream has been there since; else 0. */
  private long readUpTo;

  /** Whether the caller has HDFS's own stream too, whose position is then the one that counts. */
  private boolean shared;

  /** Whether the caller has asked for another source, after which only HDFS is read. */
  private volatile boolean distrusted;

  CachedInputStream(FSDataInputStream hdfs, CachedFile.Version version) {
    this.hdfs = hdfs;
    length = version.length;
    CachedFile.Fallback atPosition = (at, into) -> someOf(hdfs.read(at, into));
    inOrder = new CachedFile(version, atPosition, this::readHdfsInOrder);
    positioned = new Cursors(() -> new CachedFile(version, atPosition, null));
  }

  private int readHdfsInOrder(long at, ByteBuffer into) throws IOException {
    if (hdfs.getPos() != at) {
      hdfs.seek(at);
    }
    return someOf(hdfs.read(into));
  }

  private static int someOf(int count) throws EOFException {
    if (count < 0) {
      throw new EOFException("the file was shortened while it was open");
    }
    return count;
  }

  private void checkOpen() throws IOException {
    if (closed) {
      throw new IOException(FSExceptionMessages.STREAM_IS_CLOSED);
    }
  }

  private long position() throws IOException {
    return shared ? hdfs.getPos() : position;
  }

  private void moveTo(long target) throws IOException {
    if (shared) {
      hdfs.seek(target);
    }
    position = target;
  }

  private void haveRead(long upTo) throws IOException {
    moveTo(upTo);
    readUpTo = upTo;
  }

  /** From now on, this stream and HDFS's have one position. */
  synchronized void share() throws IOException {
    if (!shared && !closed) {
      hdfs.seek(position);
      shared = true;
    }
  }

  /** Connects HDFS's stream to the DataNode that it would be at, had it served the last read. */
  synchronized void catchUp() throws IOException {
    if (readUpTo > 0 && !closed) {
      long at = position();
      try {
        hdfs.seek(readUpTo - 1);
        hdfs.read();
      } finally {
        readUpTo = 0;
        hdfs.seek(at);
      }
    }
  }

  @Override
  public synchronized int read() throws IOException {
    long from = position();
    int at = inOrder.take(from, 1);
    if (at >= 0) {
      haveRead(from + 1);
      return inOrder.buffered()[at] & 0xff;
    }
    oneByte.clear();
    return read(oneByte) < 0 ? -1 : oneByte.get(0) & 0xff;
  }

  @Override
  public synchronized int read(byte[] bytes, int offset, int count) throws IOException {
    if (bytes == null || count < 0 || offset < 0 || count > bytes.length - offset) {
      validatePositionedReadArgs(0, bytes, offset, count);
    }
    long from = position();
    int at = count == 0 ? -1 : inOrder.take(from, count);
    if (at < 0) {
      return read(ByteBuffer.wrap(bytes, offset, count));
    }
    System.arraycopy(inOrder.buffered(), at, bytes, offset, count);
    haveRead(from + count);
    return count;
  }

  @Override
  public synchronized int read(ByteBuffer into) throws IOException {
    checkOpen();
    if (distrusted) {
      return hdfs.read(into);
    }
    if (!into.hasRemaining()) {
      return 0;
    }
    long from = position();
    if (from >= length) {
      return -1;
    }
    int count = inOrder.read(from, into);
    haveRead(from + count);
    return count;
  }

  @Override
  public int read(long at, byte[] bytes, int offset, int count) throws IOException {
    validatePositionedReadArgs(at, bytes, offset, count);
    return read(at, ByteBuffer.wrap(bytes, offset, count));
  }

  /** Like HDFS, fills {@code into} unless the file ends first, and runs beside any other read. */
  @Override
  public int read(long at, ByteBuffer into) throws IOException {
    checkOpen();
    if (distrusted) {
      return hdfs.read(at, into);
    }
    if (into.hasRemaining() && (at < 0 || at >= length)) {
      return -1;
    }
    int done = 0;
    try (Cursors.Loan loan = positioned.lend(at)) {
      // A close that came just before the loan would leave this cursor open.
      checkOpen();
      while (into.hasRemaining() && at + done < length) {
        done += loan.cursor.read(at + done, into);
      }
    }
    return done;
  }

  @Override
  public void readFully(long at, ByteBuffer into) throws IOException {
    read(at, into);
    if (into.hasRemaining()) {
      throw new EOFException(FSExceptionMessages.EOF_IN_READ_FULLY);
    }
  }

  @Override
  public synchronized void seek(long target) throws IOException {
    if (target < 0 || target > length) {
      throw new EOFException(
          target < 0 ? FSExceptionMessages.NEGATIVE_SEEK : "Cannot seek after EOF");
    }
    checkOpen();
    moveTo(target);
  }

  @Override
  public synchronized long skip(long count) throws IOException {
    if (count <= 0) {
      return count < 0 ? -1 : 0;
    }
    long skipped = Math.min(count, length - position());
    seek(position() + skipped);
    return skipped;
  }

  @Override
  public synchronized long getPos() throws IOException {
    return position();
  }

  @Override
  public synchronized int available() throws IOException {
    checkOpen();
    return (int) Math.min(Integer.MAX_VALUE, length - position());
  }

  /** A caller asks for this when it has found bad bytes, which the cache would give it again. */
  @Override
  public synchronized boolean seekToNewSource(long target) throws IOException {
    catchUp();
    share();
    distrusted = true;
    inOrder.close();
    positioned.release();
    return hdfs.seekToNewSource(target);
  }

  @Override
  public void setReadahead(Long bytes) throws IOException {
    hdfs.setReadahead(bytes);
  }

  @Override
  public void setDropBehind(Boolean drop) throws IOException {
    hdfs.setDropBehind(drop);
  }

  @Override
  public boolean hasCapability(String capability) {
    return hdfs.hasCapability(capability);
  }

  @Override
  public synchronized void unbuffer() {
    inOrder.close();
    positioned.release();
    hdfs.unbuffer();
  }

  @Override
  public synchronized void close() throws IOException {
    closed = true;
    inOrder.close();
    positioned.release();
    hdfs.close();
  }
}
