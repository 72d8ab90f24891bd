package io.memloop.hadoop.loop;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import org.apache.hadoop.io.IOUtils;

/**
 * What one command has printed. When the file passes its limit it becomes {@code NAME.1}, and a new
 * one begins. It is locked while it is open, so that no other driver deletes it.
 */
final class StepLog extends OutputStream {
  private static final int TAIL_BYTES = 2000;
  private static final int LONGEST_LINE = 1 << 16;

  final Path path;
  private final long limit;
  private final String prefix;

  /** Null unless somebody follows. */
  private final PrintStream follower;

  private final ByteArrayOutputStream line = new ByteArrayOutputStream();
  private volatile byte[] tail = new byte[0];

  /** Null once it has failed. The command must not fail with it. */
  private FileChannel file;

  StepLog(Path path, long limit, String prefix, PrintStream follower) throws IOException {
    this.path = path;
    this.limit = limit;
    this.prefix = prefix;
    this.follower = follower;
    begin();
  }

  private void begin() throws IOException {
    file = FileChannel.open(path, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE);
    try {
      file.tryLock();
    } catch (IOException hasNoLocks) {
      // Then another driver could delete it, once it is among the oldest.
    }
  }

  Path older() {
    return path.resolveSibling(path.getFileName() + ".1");
  }

  @Override
  public void write(int one) {
    write(new byte[] {(byte) one}, 0, 1);
  }

  @Override
  public void write(byte[] bytes, int offset, int count) {
    byte[] both = Arrays.copyOf(tail, tail.length + count);
    System.arraycopy(bytes, offset, both, tail.length, count);
    tail = Arrays.copyOfRange(both, Math.max(0, both.length - TAIL_BYTES), both.length);
    try {
      keep(ByteBuffer.wrap(bytes, offset, count));
    } catch (IOException e) {
      Driver.say("cannot keep a step's output in " + path + ": " + e.getMessage());
      IOUtils.closeStream(file);
      file = null;
    }
    for (int at = offset; follower != null && at < offset + count; at++) {
      if (bytes[at] != '\n') {
        line.write(bytes[at]);
      }
      if (bytes[at] == '\n' || line.size() >= LONGEST_LINE) {
        passLine();
      }
    }
  }

  private void keep(ByteBuffer bytes) throws IOException {
    if (file != null && file.position() >= limit) {
      file.close();
      Files.move(path, older(), StandardCopyOption.REPLACE_EXISTING);
      begin();
    }
    while (file != null && bytes.hasRemaining()) {
      file.write(bytes);
    }
  }

  /** In one write, since steps run side by side. */
  private void passLine() {
    byte[] start = prefix.getBytes(StandardCharsets.UTF_8);
    byte[] whole =
        ByteBuffer.allocate(start.length + line.size() + 1)
            .put(start)
            .put(line.toByteArray())
            .put((byte) '\n')
            .array();
    follower.write(whole, 0, whole.length);
    line.reset();
  }

  String tail() {
    return new String(tail, StandardCharsets.UTF_8);
  }

  @Override
  public void close() {
    if (line.size() > 0) {
      passLine();
    }
    IOUtils.closeStream(file);
  }
}
