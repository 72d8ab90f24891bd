package io.memloop.hadoop.progress;

import io.memloop.hadoop.cache.TaskScope;
import io.memloop.hadoop.conf.Settings;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Shows a task's position to the node's leveler, as one line in the container's own directory. The
 * task never waits for it. {@code leveler/src/read/progress_file.rs} describes the line.
 */
public final class ProgressFile {
  private static final Logger LOG = LoggerFactory.getLogger(ProgressFile.class);
  private static final File FILE = new File("tmp/memloop-progress");
  private static final int LINE_BYTES = 128;
  private static final long INTERVAL_MILLIS = 150;

  private ProgressFile() {}

  /** Does nothing outside a MapReduce task, or when called again. */
  public static void start(Configuration conf) {
    if (Settings.isOn(conf, Settings.PROGRESS)) {
      TaskScope.current().accompany("memloop-progress", ProgressFile::run);
    }
  }

  private static void run() {
    try (RandomAccessFile file = new RandomAccessFile(FILE, "rw")) {
      RunningTask task;
      while ((task = RunningTask.find()) == null) {
        Thread.sleep(INTERVAL_MILLIS);
      }
      for (long serial = 0; ; serial++) {
        file.seek(0);
        file.write(line(serial, task.position()));
        Thread.sleep(INTERVAL_MILLIS);
      }
    } catch (IOException | ReflectiveOperationException | RuntimeException e) {
      LOG.info("MemLoop cannot show this task's position to the leveler: {}", e.toString());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private static byte[] line(long serial, String position) {
    byte[] text = ("1 " + serial + " " + position + " " + serial).getBytes(StandardCharsets.UTF_8);
    byte[] line = Arrays.copyOf(text, LINE_BYTES);
    Arrays.fill(line, text.length, LINE_BYTES, (byte) ' ');
    line[LINE_BYTES - 1] = '\n';
    return line;
  }
}
