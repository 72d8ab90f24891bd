package io.memloop.hadoop.cache;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.contract.Binder;
import io.memloop.hadoop.contract.Messages.Answer;
import io.memloop.hadoop.contract.Messages.AnswerKind;
import io.memloop.hadoop.contract.Messages.Call;
import io.memloop.hadoop.contract.Messages.CallKind;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.RandomAccessFile;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.IOUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * This node's mount. Whatever reaches its daemon runs on a helper thread under a deadline, because
 * a frozen daemon blocks its caller beyond the reach of an interrupt.
 */
final class Mount {
  private static final Logger LOG = LoggerFactory.getLogger(Mount.class);
  private static final long PAUSE_NANOS = TimeUnit.SECONDS.toNanos(30);
  private static final String HELPER = "memloop-helper";
  private static final ExecutorService HELPERS =
      Executors.newCachedThreadPool(
          work -> {
            Thread thread = new Thread(work, HELPER);
            thread.setDaemon(true);
            return thread;
          });

  private final File mountpoint;
  private final String trustedUid;
  private final long timeoutMillis;
  private volatile long usableFrom = System.nanoTime();

  /** The daemon's answer, and the open entry that it names, if any. */
  static final class Reply implements Closeable {
    final AnswerKind answer;
    final FileChannel channel;

    private Reply(AnswerKind answer, FileChannel channel) {
      this.answer = answer;
      this.channel = channel;
    }

    /** On a helper thread, since closing a channel waits for a read that is stuck in it. */
    @Override
    public void close() {
      if (channel != null) {
        HELPERS.execute(() -> IOUtils.closeStream(channel));
      }
    }
  }

  private Mount(String mountpoint, Configuration conf) {
    this.mountpoint = new File(mountpoint);
    trustedUid = conf.getTrimmed(Settings.MOUNT_UID, "0");
    timeoutMillis = Settings.mountTimeoutMillis(conf);
  }

  /** Null where there is none, as on a client that has no {@code NM_HOST} to fill in. */
  static Mount of(Configuration conf) {
    String mountpoint = conf.getTrimmed(Settings.MOUNTPOINT, "");
    return mountpoint.isEmpty() || mountpoint.contains("${") ? null : new Mount(mountpoint, conf);
  }

  boolean isUsable() {
    return System.nanoTime() - usableFrom >= 0;
  }

  /** Notes a fault, and leaves the mount alone for a while. */
  void fault(Exception cause) {
    Tally.FALLBACKS.add(1);
    if (isUsable()) {
      LOG.warn("MemLoop goes on with HDFS alone: {}: {}", mountpoint, cause.toString());
    }
    usableFrom = System.nanoTime() + PAUSE_NANOS;
  }

  /**
   * Makes the call that {@code choice} sets, and opens the entry that the answer names before the
   * ticket lapses.
   */
  Reply call(Consumer<CallKind> choice, OpenOption mode) throws IOException {
    CompletableFuture<Reply> call = start(() -> exchange(choice, mode));
    try {
      return await(call);
    } catch (IOException e) {
      call.thenAccept(Reply::close);
      throw e;
    }
  }

  /** Starts a call that opens no entry. A mount that does not know it declines it. */
  CompletableFuture<?> tell(Consumer<CallKind> choice) {
    return start(() -> exchange(choice, null));
  }

  private Reply exchange(Consumer<CallKind> choice, OpenOption mode) throws IOException {
    Call call = new Call();
    call.kind = new CallKind();
    choice.accept(call.kind);
    File hidden = new File(checkedMountpoint(), ".memloop");
    try (RandomAccessFile control = new RandomAccessFile(new File(hidden, "control"), "rw")) {
      control.write(Binder.toJson(call).toBytes());
      ByteArrayOutputStream received = new ByteArrayOutputStream();
      byte[] buffer = new byte[4096];
      for (int count = control.read(buffer); count > 0; count = control.read(buffer)) {
        received.write(buffer, 0, count);
      }
      AnswerKind answer = Binder.fromJson(Json.parse(received.toByteArray()), Answer.class).kind;
      if (answer == null) {
        throw new IOException("its answer is empty");
      } else if (!answer.error.isEmpty() && call.kind.openFile == null) {
        // After a refused open, Hadoop's own says what is wrong.
        LOG.info(
            "MemLoop's mount declined {}: {}",
            Binder.toJson(call.kind).fields().keySet().iterator().next(),
            answer.error);
      }
      String entry = answer.ticket == null ? "" : answer.ticket.name;
      if (entry.isEmpty()) {
        return new Reply(answer, null);
      }
      OpenOption how = answer.ticket.handIn ? StandardOpenOption.WRITE : mode;
      return new Reply(answer, FileChannel.open(new File(hidden, entry).toPath(), how));
    }
  }

  /** Anyone can mount a filesystem under a temporary directory, and so choose a job's input. */
  private File checkedMountpoint() throws IOException {
    File real = mountpoint.getCanonicalFile();
    String listed = real.getPath().replace("\\", "\\134").replace(" ", "\\040");
    String ownUid = Files.getAttribute(Paths.get("/proc/self"), "unix:uid").toString();
    String[] top = null;
    byte[] table = Files.readAllBytes(Paths.get("/proc/self/mounts"));
    for (String line : new String(table, StandardCharsets.UTF_8).split("\n")) {
      String[] fields = line.split(" ");
      top = fields[1].equals(listed) ? fields : top;
    }
    if (top == null || !top[2].equals("fuse.memloop")) {
      throw new IOException("MemLoop is not mounted there");
    }
    for (String uid : Arrays.asList("0", ownUid, trustedUid)) {
      if (Arrays.asList(top[3].split(",")).contains("user_id=" + uid)) {
        return real;
      }
    }
    throw new IOException(
        "another user has mounted it; if that is meant, set " + Settings.MOUNT_UID);
  }

  static boolean isOnHelper() {
    return Thread.currentThread().getName().equals(HELPER);
  }

  <T> CompletableFuture<T> start(Callable<T> work) {
    CompletableFuture<T> result = new CompletableFuture<>();
    HELPERS.execute(
        () -> {
          try {
            result.complete(work.call());
          } catch (Exception | LinkageError e) {
            result.completeExceptionally(e);
          }
        });
    return result;
  }

  <T> T await(CompletableFuture<T> work) throws IOException {
    try {
      return work.get(timeoutMillis, TimeUnit.MILLISECONDS);
    } catch (ExecutionException e) {
      throw new IOException(e.getCause().toString(), e.getCause());
    } catch (TimeoutException e) {
      throw new IOException("no answer in " + timeoutMillis + " ms", e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted while waiting for the mount");
    }
  }
}
