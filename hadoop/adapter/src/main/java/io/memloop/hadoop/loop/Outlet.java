package io.memloop.hadoop.loop;

import java.io.Closeable;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.util.Shell;

/**
 * A named pipe from a command to its log.
 *
 * <p>A plain file would be emptied by each {@code >/dev/stderr} of a shell. Java's own pipes close
 * as the command ends, which would kill a helper that a set-up step has left running.
 */
final class Outlet implements Closeable {
  private static final long QUIET_MILLIS = 100;
  private static final long LONGEST_DRAIN_NANOS = TimeUnit.SECONDS.toNanos(2);

  private final File pipe;

  /**
   * Until the command has the pipe, this keeps its opens from waiting and its reader from ending.
   */
  private final RandomAccessFile keeper;

  private final Thread copier;
  private volatile boolean isCopying;

  /** The log is closed once nobody has the pipe any more. */
  Outlet(File pipe, StepLog log) throws IOException {
    this.pipe = pipe;
    Shell.execCommand("mkfifo", pipe.getAbsolutePath());
    keeper = new RandomAccessFile(pipe, "rw");
    InputStream in = new FileInputStream(pipe);
    copier = new Thread(() -> copy(in, log), "memloop-step-log");
    copier.setDaemon(true);
    copier.start();
  }

  private void copy(InputStream source, StepLog target) {
    byte[] buffer = new byte[1 << 16];
    try (InputStream in = source;
        StepLog log = target) {
      for (int count = in.read(buffer); count >= 0; count = in.read(buffer)) {
        isCopying = true;
        log.write(buffer, 0, count);
        isCopying = in.available() > 0;
      }
    } catch (IOException e) {
      Driver.say("cannot read a step's output: " + e.getMessage());
    }
  }

  Redirect redirect() {
    return Redirect.appendTo(pipe);
  }

  /** Call when the command has ended. It waits for its last words, but not for its helpers. */
  @Override
  public void close() throws IOException {
    keeper.close();
    Files.delete(pipe.toPath());
    long began = System.nanoTime();
    try {
      do {
        copier.join(QUIET_MILLIS);
      } while (copier.isAlive() && isCopying && System.nanoTime() - began < LONGEST_DRAIN_NANOS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
