package io.memloop.hadoop.cache;

import java.io.IOException;
import java.io.OutputStream;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gathers small writes. A record writer makes several for each record, and in HDFS's stream each
 * takes four locks. It also guards the stream below it, which need not be safe for threads.
 */
final class Gatherer extends OutputStream {
  private static final Logger LOG = LoggerFactory.getLogger(Gatherer.class);
  private static final int BUFFER_BYTES = 16 << 10;
  private static final byte[] NONE = new byte[0];

  private final OutputStream below;

  /** It is in this set for as long as it gathers. */
  private final Set<Gatherer> gathering;

  private byte[] buffer;
  private int filled;

  /** That of a drain, which has lost bytes that earlier writes had handed in. */
  private IOException failure;

  /** It gathers nothing if {@code gathering} is null. */
  Gatherer(OutputStream below, Set<Gatherer> gathering) {
    this.below = below;
    this.gathering = gathering;
    buffer = gathering != null && gathering.add(this) ? new byte[BUFFER_BYTES] : NONE;
  }

  /** How many bytes the stream below has not been given yet. */
  int gathered() {
    return filled;
  }

  @Override
  public synchronized void write(int value) throws IOException {
    if (filled == buffer.length) {
      drain();
      below.write(value);
    } else {
      buffer[filled++] = (byte) value;
    }
  }

  @Override
  public synchronized void write(byte[] bytes, int offset, int count) throws IOException {
    if (count >= buffer.length - filled) {
      drain();
    }
    if (count >= buffer.length) {
      below.write(bytes, offset, count);
    } else {
      System.arraycopy(bytes, offset, buffer, filled, count);
      filled += count;
    }
  }

  synchronized void drain() throws IOException {
    if (failure != null) {
      throw failure;
    }
    int count = filled;
    filled = 0;
    try {
      if (count > 0) {
        below.write(buffer, 0, count);
      }
    } catch (IOException e) {
      failure = e;
      buffer = NONE;
      throw e;
    }
  }

  /** Hands everything on, from now on at once. A failure shows in the next call. */
  synchronized void stop() {
    try {
      drain();
    } catch (IOException e) {
      LOG.debug("HDFS has refused what was gathered", e);
    }
    buffer = NONE;
    if (gathering != null) {
      gathering.remove(this);
    }
  }

  @Override
  public synchronized void flush() throws IOException {
    drain();
    below.flush();
  }

  /** A failure is thrown once, and the stream below is closed all the same. */
  @Override
  public synchronized void close() throws IOException {
    stop();
    IOException lost = failure;
    failure = null;
    below.close();
    if (lost != null) {
      throw lost;
    }
  }
}
