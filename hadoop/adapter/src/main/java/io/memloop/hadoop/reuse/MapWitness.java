package io.memloop.hadoop.reuse;

import io.memloop.hadoop.cache.MapReport;
import io.memloop.hadoop.codec.Json;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.nio.file.Paths;
import java.util.Set;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskUmbilicalProtocol;
import org.apache.hadoop.util.Time;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tells what a map has done, once its mapper has ended. The job's master hears of a map whose
 * output is stored or verified. Of any other the coordinator hears, which may then advise reuse.
 */
public final class MapWitness {
  /** Starts a diagnostic message that is for MemLoop's master, and not for the user. */
  public static final String PREFIX = "memloop-map-1 ";

  private static final Logger LOG = LoggerFactory.getLogger(MapWitness.class);

  /** Hadoop's RPC cuts a string short at 21,845 characters. */
  private static final int LONGEST_MESSAGE = 20_000;

  private final MapOutputCollector.Context context;
  private final JobConf job;
  private final long began = Time.monotonicNow();
  private final boolean isForMaster;
  private boolean hasTestified;

  public MapWitness(MapOutputCollector.Context context) {
    this.context = context;
    job = context.getJobConf();
    int number = context.getMapTask().getPartition();
    ReusedMaps stored = ReusedMaps.of(job);
    ReusedMaps verified = ReusedMaps.toVerify(job);
    isForMaster =
        stored != null && stored.stores && stored.contains(number)
            || verified != null && verified.contains(number);
  }

  public boolean needsDigest() {
    return isForMaster;
  }

  /** {@code digest} is that of all the map's output records. */
  public void testify(long digest) {
    if (hasTestified) {
      return;
    }
    hasTestified = true;
    if (isForMaster) {
      Guard.inspect(context.getReporter());
      tellMaster(digest);
    } else if (Guard.seesNothing()) {
      MapReport.send(job, digest, Time.monotonicNow() - began);
    }
  }

  private void tellMaster(long digest) {
    SettingsWatch watch = SettingsWatch.of(job);
    try {
      Set<String> asked = Scripts.askedIn(job, Paths.get(""));
      if (watch != null) {
        asked.addAll(watch.asked);
      } else if (!ReuseSettings.isDeclared(job)) {
        asked.addAll(Relevance.ASKABLE);
      }
      Field master = Task.class.getDeclaredField("umbilical");
      master.setAccessible(true);
      Task task = context.getMapTask();
      tell(
          (TaskUmbilicalProtocol) master.get(task),
          task.getTaskID(),
          Json.of("digest", digest, "asked", asked),
          watch == null ? null : watch.keys(key -> true));
    } catch (IOException | UncheckedIOException | ReflectiveOperationException e) {
      LOG.warn("MemLoop cannot tell this job's master what the map has read", e);
    }
  }

  /** A reducer's merge runs the job's comparator, which may read what no map's sort has. */
  static void testifyToMerge(TaskUmbilicalProtocol master, TaskAttemptID reducer, JobConf job)
      throws IOException {
    SettingsWatch watch = SettingsWatch.of(job);
    Set<String> read = watch == null ? null : watch.keys(key -> !key.matches("mapred(uce)?\\..*"));
    tell(master, reducer, Json.of(), read);
  }

  /** {@code read} is null for every setting, as is a list that is too long to send. */
  private static void tell(
      TaskUmbilicalProtocol master, TaskAttemptID attempt, Json said, Set<String> read)
      throws IOException {
    String whole = said.with("read", read).toAscii();
    master.reportDiagnosticInfo(
        attempt, PREFIX + (whole.length() <= LONGEST_MESSAGE ? whole : said.toAscii()));
  }
}
