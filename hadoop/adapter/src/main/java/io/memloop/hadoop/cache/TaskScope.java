package io.memloop.hadoop.cache;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.fs.Path;

/**
 * What the adapter keeps for one task. Usually it lasts as long as the JVM. A pool's worker begins
 * a new one for each task that it runs.
 */
public final class TaskScope {
  /** Bounds the memory of a long-lived process. The count matters only while it is small. */
  private static final int MOST_FILES_COUNTED = 10_000;

  private static final Pattern TASK =
      Pattern.compile(
          "org\\.apache\\.hadoop\\.mapred\\.YarnChild \\S+ \\d+ attempt_(\\d+_\\d+)_.*");
  private static final Pattern CONTAINER = Pattern.compile("container_(?:e\\d+_)?(\\d+_\\d+)_.*");

  private static volatile TaskScope current =
      of(System.getProperty("sun.java.command", ""), System.getenv("CONTAINER_ID"));

  /** The job, as {@code application_T_N}, whether or not YARN has one; empty outside any. */
  final String job;

  private final boolean isTask;
  private final Set<Path> opened = ConcurrentHashMap.newKeySet();
  private final AtomicReference<Thread> companion = new AtomicReference<>();

  private TaskScope(String job, boolean isTask) {
    this.job = job;
    this.isTask = isTask;
  }

  /** A task's container may be a pool's, so its attempt says which job it is of. */
  static TaskScope of(String command, String container) {
    Matcher task = TASK.matcher(command);
    Matcher id = task.matches() ? task : CONTAINER.matcher(container == null ? "" : container);
    return new TaskScope(id.matches() ? "application_" + id.group(1) : "", id == task);
  }

  public static TaskScope current() {
    return current;
  }

  /** Ends the present scope. {@code command} is the task's, or empty if none follows. */
  public static void begin(String command) {
    Thread ended = current.companion.get();
    current = of(command, null);
    if (ended != null) {
      ended.interrupt();
    }
    Tally.resetAll();
  }

  /** Whether a job opens this file for the first time here. */
  boolean noteOpened(Path file) {
    return opened.size() < MOST_FILES_COUNTED && opened.add(file);
  }

  /** How many files of HDFS the task has opened, apart from its job's staged ones. */
  int openedFiles() {
    return opened.size();
  }

  /** In a task, starts the one thread that runs beside it, and is interrupted at its end. */
  public void accompany(String name, Runnable work) {
    Thread thread = new Thread(work, name);
    thread.setDaemon(true);
    if (isTask && companion.compareAndSet(null, thread)) {
      thread.start();
    }
  }
}
