package io.memloop.hadoop.reuse;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.hdfs.FileKeys;
import io.memloop.hadoop.hdfs.JsonFiles;
import io.memloop.hadoop.job.StagedSplit;
import io.memloop.hadoop.submit.FileSystemChoice;
import java.io.IOException;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.task.reduce.Shuffle;

/**
 * Decides, as a job is submitted, whether it stores the output of its invariant maps, skips those
 * maps for what an earlier job has stored, checks that against them, or runs the ordinary way.
 */
public final class ReduceInputCache {
  /** For one input, the requests without stored output that are kept to be compared with. */
  private static final int MISSES_REMEMBERED = 8;

  /** Gives the job's settings as its tasks will have them. */
  public interface Staged {
    Configuration settings() throws IOException;
  }

  private final Configuration job;
  private final Path submitDir;
  private ReusedInput input;
  private Fingerprint fingerprint;
  private Path caches;
  private FileSystem fs;

  /** The maps that the job is to run, in order. */
  public List<StagedSplit> maps;

  /** Null unless the job stores or skips maps. */
  public ReusedMaps reusedMaps;

  /** Null unless the job runs maps to check their stored output. */
  public ReusedMaps verifiedMaps;

  /** The cache that the job uses, makes, or has been warned off by; else null. */
  public Path directory;

  /** What the user should know, as the end of a sentence about the job; else null. */
  public String note;

  /** Decides. {@code splits} are all the job's, in order. */
  public ReduceInputCache(
      Configuration job, Staged staged, Path submitDir, List<StagedSplit> splits, FileKeys keys) {
    this.job = job;
    this.submitDir = submitDir;
    maps = splits;
    List<Path> paths = ReuseSettings.paths(job);
    if (paths.isEmpty() || !Settings.isOn(job, Settings.REUSE)) {
      return;
    }
    // A bad value is refused before anything is stored.
    ReuseSettings.usesPerCheck(job);
    ReuseSettings.limitBytes(job);
    ReuseSettings.expiryMillis(job);
    try {
      input = new ReusedInput(job, paths, splits, keys);
      check();
      fingerprint = Fingerprint.of(staged.settings(), submitDir, input);
      choose();
    } catch (NotReusable | IOException | RuntimeException e) {
      String why = e instanceof NotReusable ? e.getMessage() : e.toString().split("\n")[0];
      note = "runs without the reduce input cache: " + why;
    }
  }

  /** Why a job cannot have {@link LoopShuffle}; null if it can. */
  public static String obstacleToShuffle(Configuration job) {
    if (job.getInt(MRJobConfig.NUM_REDUCES, 1) == 0) {
      return "it has no reducers";
    }
    if (job.getBoolean(MRJobConfig.JOB_UBERTASK_ENABLE, false)) {
      return "uber mode is on";
    }
    String plugin = job.getTrimmed(MRConfig.SHUFFLE_CONSUMER_PLUGIN, Shuffle.class.getName());
    return plugin.equals(Shuffle.class.getName()) ? null : "it has a shuffle plugin of its own";
  }

  /** Why a job's settings rule out stored partitions; null if they do not. */
  public static String obstacleToStoring(Configuration job) {
    return job.getBoolean(MRJobConfig.MR_ENCRYPTED_INTERMEDIATE_DATA, false)
        ? "its intermediate data is encrypted, and the cache is not"
        : obstacleToShuffle(job);
  }

  private void check() throws NotReusable {
    if (obstacleToStoring(job) != null) {
      throw new NotReusable(obstacleToStoring(job));
    }
    if (!FileSystemChoice.isMemLoop(job)) {
      throw new NotReusable("its file system for HDFS is not MemLoop's");
    }
  }

  private void choose() throws IOException, NotReusable {
    boolean isDeclared = ReuseSettings.isDeclared(job);
    caches =
        isDeclared ? new Path(job.get(StepKeys.CACHES)) : UserCaches.of(job).claim(input.name());
    fs = caches.getFileSystem(job);
    List<CacheEntry> entries = CacheEntry.allIn(fs, caches);
    Miss miss = new Miss();
    for (CacheEntry entry : entries) {
      if (entry.isKnown() && !miss.compare(entry, fingerprint) && entry.isStored()) {
        if (reuse(entry, miss)) {
          return;
        }
      }
    }
    if (!isDeclared) {
      UserCaches.of(job).deleteExpired(ReuseSettings.expiryMillis(job));
    }
    int remembered = 0;
    for (CacheEntry entry : entries) {
      if (entry.isKnown() && !entry.isStored() && ++remembered >= MISSES_REMEMBERED) {
        entry.evict();
      }
    }
    request(miss);
  }

  /** The entry has this job's fingerprint. Returns whether it will serve. */
  private boolean reuse(CacheEntry entry, Miss miss) throws IOException, NotReusable {
    Json manifest = entry.manifest();
    if (!ReuseSettings.isDeclared(job) && entry.hasExpired(ReuseSettings.expiryMillis(job))) {
      return miss.because("its stored output has expired");
    }
    if (manifest.has("over_limit")
        && manifest.number("over_limit") < ReuseSettings.limitBytes(job)) {
      return miss.because(ReuseSettings.LIMIT + " has been raised");
    }
    if (manifest.has("objection")) {
      directory = entry.directory;
      throw new NotReusable(manifest.text("objection"));
    }
    int usesPerCheck = ReuseSettings.usesPerCheck(job);
    if (usesPerCheck > 0 && !manifest.has("digest")) {
      return miss.because("its stored output has no digest to verify");
    }
    if (!entry.isWhole(job.getInt(MRJobConfig.NUM_REDUCES, 1))) {
      return miss.because("HDFS has lost a part of the stored output");
    }
    long number = entry.use(submitDir, ReuseSettings.expiryMillis(job));
    if (!entry.isStillStored()) {
      return miss.because("its stored output has just been evicted");
    }
    directory = entry.directory;
    if (usesPerCheck > 0 && ((number - 1) % usesPerCheck == 0 || !entry.hasBeenVerified())) {
      verifiedMaps = new ReusedMaps(directory, input.numbers, false);
      note = "maps its reused input again, to verify the stored output";
    } else {
      reusedMaps = new ReusedMaps(directory, input.numbers, false);
      maps = input.others;
    }
    return true;
  }

  private void request(Miss miss) throws IOException, NotReusable {
    long misses = miss.inARow();
    boolean stores = misses < Miss.MOST_IN_A_ROW;
    if (stores && !ReuseSettings.isDeclared(job)) {
      UserCaches.of(job).checkQuotas(input.bytes());
    }
    Path made = new Path(caches, submitDir.getName());
    new CacheEntry(fs, made, 0).use(submitDir, ReuseSettings.expiryMillis(job));
    JsonFiles.write(
        fs,
        new Path(made, Manifest.REQUEST),
        Json.of(
            "version", Manifest.VERSION,
            "fingerprint", fingerprint.parts(),
            "inputs", input.versions(),
            "maps", input.numbers.cardinality(),
            "files", input.files(),
            "misses", misses,
            "settings", miss.relevance()));
    directory = made;
    note = miss.note(stores);
    reusedMaps = stores ? new ReusedMaps(directory, input.numbers, true) : null;
  }
}
