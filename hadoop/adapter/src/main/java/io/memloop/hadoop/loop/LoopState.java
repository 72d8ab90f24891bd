package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Digest;
import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.hdfs.Hdfs;
import io.memloop.hadoop.hdfs.JsonFiles;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * A loop's own files, in {@code ~/.memloop/ID} of the default file system, for its owner only.
 *
 * <ul>
 *   <li>{@code checkpoint}: JSON with {@code version}; {@code finished}, the last whole iteration;
 *       {@code started}, whether the next has begun, so that its outputs are the loop's own; and
 *       {@code converged}. While the set-up or the final step runs, {@code stage} names it, and
 *       {@code stage_output} is its output. {@code setup} is a digest of a set-up step that has
 *       ended.
 *   <li>{@code driver}: its time changes every second while a driver runs.
 *   <li>{@code caches/STEP/JOB}: reduce input caches.
 *   <li>{@code reports/STEP}: what the jobs of this iteration have told the driver.
 * </ul>
 */
final class LoopState {
  static final long BEAT_MILLIS = 1000;

  private static final int VERSION = 1;
  private static final int BEATS_MISSED_BY_THE_DEAD = 4;

  final Path root;
  private final FileSystem fs;
  private final Path checkpoint;
  private final Path driver;

  LoopState(Configuration conf, String id) throws IOException {
    fs = FileSystem.get(conf);
    root = new Path(fs.getHomeDirectory(), ".memloop/" + id);
    checkpoint = new Path(root, "checkpoint");
    driver = new Path(root, "driver");
  }

  /** Null if there is none. */
  Checkpoint checkpoint() throws IOException {
    if (!fs.exists(checkpoint)) {
      return null;
    }
    Json saved = JsonFiles.read(fs, checkpoint);
    if (saved.number("version") != VERSION) {
      throw new LoopRefusedException(checkpoint + " is from a later version of MemLoop");
    }
    return new Checkpoint(saved);
  }

  void save(Checkpoint reached) throws IOException {
    JsonFiles.write(fs, checkpoint, reached.toJson().with("version", VERSION));
  }

  /** Refuses if another driver is alive. It watches for a change, so clocks need not agree. */
  void checkNoOtherDriver() throws IOException, InterruptedException {
    long seen = beatTime();
    for (int beat = 0; seen >= 0 && beat < BEATS_MISSED_BY_THE_DEAD; beat++) {
      Thread.sleep(BEAT_MILLIS);
      if (beatTime() != seen) {
        throw anotherDriver();
      }
    }
    if (seen >= 0) {
      fs.delete(driver, false);
    }
  }

  private long beatTime() throws IOException {
    try {
      return fs.getFileStatus(driver).getModificationTime();
    } catch (FileNotFoundException e) {
      return -1;
    }
  }

  private static LoopRefusedException anotherDriver() {
    return new LoopRefusedException("another driver is running this loop; stop it first");
  }

  void claim() throws IOException {
    fs.mkdirs(root, new FsPermission((short) 0700));
    try {
      fs.create(driver, false).close();
    } catch (FileAlreadyExistsException e) {
      throw anotherDriver();
    }
  }

  void beat() throws IOException {
    fs.setTimes(driver, System.currentTimeMillis(), -1);
  }

  /** A finished loop leaves nothing here. An unfinished one leaves what a resumed one needs. */
  void release(boolean finished) throws IOException {
    fs.delete(finished ? root : driver, true);
  }

  Path caches(Step step) {
    return new Path(root, "caches/" + Digest.of(step.name));
  }

  Path reports(Step step) {
    return new Path(root, "reports/" + Digest.of(step.name));
  }

  List<Json> reports(Step step, String suffix) throws IOException {
    List<Json> reports = new ArrayList<>();
    for (FileStatus file : Hdfs.children(fs, reports(step))) {
      if (file.getPath().getName().endsWith(suffix)) {
        reports.add(JsonFiles.read(fs, file.getPath()));
      }
    }
    return reports;
  }

  /** The ids of the jobs that the step has submitted with MemLoop on. */
  List<String> jobsOf(Step step) throws IOException {
    List<String> jobs = new ArrayList<>();
    for (FileStatus file : Hdfs.children(fs, reports(step))) {
      String name = file.getPath().getName();
      if (name.endsWith(StepKeys.SUBMITTED)) {
        jobs.add(name.substring(0, name.length() - StepKeys.SUBMITTED.length()));
      }
    }
    return jobs;
  }

  void clearReports() throws IOException {
    fs.delete(new Path(root, "reports"), true);
  }

  void deleteCachesExcept(Step step, Set<Path> kept) throws IOException {
    for (FileStatus cache : Hdfs.children(fs, caches(step))) {
      if (!kept.contains(cache.getPath())) {
        fs.delete(cache.getPath(), true);
      }
    }
  }
}
