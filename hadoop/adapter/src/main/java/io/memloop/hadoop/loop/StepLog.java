package io.memloop.hadoop.loop;

import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.PrintStream;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/**
 * The file that one command appends its output to.
 *
 * <p>It is no pipe, so a process that the command leaves behind can write on. When the file passes
 * its limit, its end is copied to {@code NAME.1} and it starts again, as with logrotate's {@code
 * copytruncate}.
 */
final class StepLog implements Closeable {
  private static final int TAIL_BYTES = 2000;
  private static final int LONGEST_LINE = 1 << 16;

  final Path path;
  private final RandomAccessFile file;
  private final long limit;
  private final String prefix;

  /** Null unless somebody follows. */
  private final PrintStream follower;

  private final ByteArrayOutputStream line = new ByteArrayOutputStream();
  private long followed;

  /** The end of what has been moved to the older file. */
  private String olderTail = "";

  StepLog(Path path, long limit, String prefix, PrintStream follower) throws IOException {
    this.path = path;
    this.limit = limit;
    this.prefix = prefix;
    this.follower = follower;
    file = new RandomAccessFile(path.toFile(), "rw");
  }

  Path older() {
    return path.resolveSibling(path.getFileName() + ".1");
  }

  /** Passes on what is new, and keeps the limit. Call it often while the command runs. */
  void poll() throws IOException {
    long length = file.length();
    // What comes faster than it can be kept is left out, also for the follower.
    long start = Math.max(0, length - 2 * limit);
    if (follower != null) {
      pass(read(Math.max(followed, start), length));
      followed = length;
    }
    if (length > limit) {
      rotate(read(start, length), length);
    }
  }

  /** The command writes on meanwhile, and its last words matter most, so those are read last. */
  private void rotate(byte[] kept, long keptUpTo) throws IOException {
    long length = file.length();
    byte[] late = read(Math.max(keptUpTo, length - LONGEST_LINE), length);
    file.setLength(0);
    followed = 0;
    Files.write(older(), kept);
    Files.write(older(), late, StandardOpenOption.APPEND);
    olderTail = endOf(olderTail + textAtEndOf(kept) + textAtEndOf(late));
    if (follower != null) {
      pass(late);
    }
  }

  private static String textAtEndOf(byte[] bytes) {
    int count = Math.min(bytes.length, TAIL_BYTES);
    return new String(bytes, bytes.length - count, count, StandardCharsets.UTF_8);
  }

  private static String endOf(String text) {
    return text.substring(Math.max(0, text.length() - TAIL_BYTES));
  }

  private byte[] read(long from, long to) throws IOException {
    byte[] bytes = new byte[(int) Math.max(0, to - from)];
    file.seek(from);
    file.readFully(bytes);
    return bytes;
  }

  private void pass(byte[] bytes) {
    for (byte next : bytes) {
      if (next != '\n') {
        line.write(next);
      }
      if (next == '\n' || line.size() >= LONGEST_LINE) {
        endLine();
      }
    }
  }

  /** Steps run side by side, and their lines must not mix. */
  private void endLine() {
    synchronized (follower) {
      follower.print(prefix);
      follower.write(line.toByteArray(), 0, line.size());
      follower.println();
    }
    line.reset();
  }

  String tail() throws IOException {
    long length = file.length();
    return endOf(olderTail + textAtEndOf(read(Math.max(0, length - TAIL_BYTES), length)));
  }

  @Override
  public void close() throws IOException {
    try {
      poll();
      if (line.size() > 0) {
        endLine();
      }
    } finally {
      file.close();
    }
  }
}
