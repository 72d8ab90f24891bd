package io.memloop.hadoop.reuse;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.hdfs.ContentKeys;
import io.memloop.hadoop.hdfs.Hdfs;
import io.memloop.hadoop.hdfs.JsonFiles;
import io.memloop.hadoop.job.Counts;
import java.io.IOException;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The files of one reduce input cache, in a directory named for the job that made it.
 *
 * <ul>
 *   <li>{@code request}, from the client: the version, the fingerprint, the inputs, the numbers of
 *       maps and of files, and how many jobs in a row have found no stored output. A job that
 *       stores nothing leaves it too.
 *   <li>{@code JOB.use}, from the client of the last job and of each that still runs: the number of
 *       the use, its time, the job's staging directory, and how long the cache is to be kept.
 *   <li>{@code part-N}, from each reducer; or an empty {@code too-large}.
 *   <li>{@code manifest}, from the master once the job has succeeded: the version, the {@link
 *       StoredCounters}, the {@link Relevance} of settings, the digest of the maps' output, and any
 *       objection to using the cache. Without it the rest means nothing.
 *   <li>An empty {@code verified}, once maps that ran again have given the stored output.
 * </ul>
 *
 * <p>In version 1 the maps ran as numbers 0, 1, and so on, whatever numbers Hadoop had given them,
 * and the request names no version.
 */
public final class Manifest {
  static final int VERSION = 2;
  static final int RENUMBERED_VERSION = 1;
  static final String REQUEST = "request";
  static final String MANIFEST = "manifest";

  static final String TOO_LARGE = "too-large";
  static final String VERIFIED = "verified";

  private static final Logger LOG = LoggerFactory.getLogger(Manifest.class);
  private static final String PART = "part-";

  private Manifest() {}

  static boolean isPartition(Path file) {
    return file.getName().startsWith(PART);
  }

  public static Path partition(Path cache, int partition) {
    return new Path(cache, PART + partition);
  }

  /**
   * {@code maps} has the counters of each stored map that succeeded, in the order of their numbers,
   * {@code tallies} the sum of what they reported to MemLoop, and {@code findings} what their
   * {@link MapWitness}es have said.
   */
  public static void publish(
      Configuration conf, Path cache, List<Counters> maps, Counts tallies, Json findings)
      throws IOException {
    FileSystem fs = cache.getFileSystem(conf);
    Json request = JsonFiles.read(fs, new Path(cache, REQUEST));
    for (Json input : request.objects("inputs")) {
      Path file = new Path(input.text("path"));
      if (!input.text("key").equals(ContentKeys.of(file.getFileSystem(conf), file))) {
        return;
      }
    }
    boolean renumbered = !request.has("version");
    if (maps.size() != request.number("maps")
        || !(renumbered || Guard.hasInspected(tallies, maps.size()))) {
      return;
    }
    Counts all = new Counts().add(tallies);
    maps.forEach(all::add);
    String objection = Guard.objection(all, request.number("files"));
    long limit = ReuseSettings.limitBytes(conf);
    boolean isOverLimit =
        fs.exists(new Path(cache, TOO_LARGE)) || new CacheEntry(fs, cache, 0).bytes() > limit;
    if (objection == null && isOverLimit) {
      objection = "its maps' output is larger than " + ReuseSettings.LIMIT;
    }
    int partitions = objection == null ? conf.getInt(MRJobConfig.NUM_REDUCES, 1) : 0;
    for (int partition = 0; partition < partitions; partition++) {
      // A reducer with an older jar stores nothing, nor does one that HDFS has refused.
      if (!fs.exists(partition(cache, partition))) {
        return;
      }
    }
    for (FileStatus file : Hdfs.children(fs, cache)) {
      // What a killed reducer had half written is hidden.
      if (Hdfs.isHidden(file.getPath()) || objection != null && isPartition(file.getPath())) {
        fs.delete(file.getPath(), false);
      }
    }
    StoredCounters counters = new StoredCounters(maps);
    JsonFiles.write(
        fs,
        new Path(cache, MANIFEST),
        Json.of(
            "version",
            renumbered ? RENUMBERED_VERSION : VERSION,
            "counters",
            counters.totals(),
            "maps",
            counters.values(),
            "settings",
            findings.object("settings"),
            "digest",
            findings.has("digest") ? findings.text("digest") : null,
            "over_limit",
            isOverLimit ? limit : null,
            "objection",
            objection));
    if (limit < Long.MAX_VALUE) {
      new UserCaches(fs, cache.getParent().getParent()).trimTo(limit);
    }
  }

  /** Deletes what the reducers of a job that has ended have stored, unless it has a manifest. */
  public static void abandonUnlessPublished(Configuration conf, Path cache) throws IOException {
    FileSystem fs = cache.getFileSystem(conf);
    if (fs.exists(new Path(cache, MANIFEST))) {
      return;
    }
    for (FileStatus file : Hdfs.children(fs, cache)) {
      if (isPartition(file.getPath()) || Hdfs.isHidden(file.getPath())) {
        fs.delete(file.getPath(), false);
      }
    }
  }

  /**
   * Compares the {@code digest} of maps that have run again with that of their stored output. If
   * they differ, it bars the cache from further use, and returns the message for the user.
   */
  public static String verify(Configuration conf, Path cache, long digest) throws IOException {
    FileSystem fs = cache.getFileSystem(conf);
    Json manifest = JsonFiles.read(fs, new Path(cache, MANIFEST));
    if (manifest.number("digest") == digest) {
      try {
        fs.createNewFile(new Path(cache, VERIFIED));
      } catch (IOException e) {
        LOG.debug("The next job will verify {} again", cache, e);
      }
      return null;
    }
    String finding =
        "its maps gave other output for the same input when "
            + ReuseSettings.VERIFY
            + " ran them again";
    JsonFiles.write(fs, new Path(cache, MANIFEST), manifest.with("objection", finding));
    return String.format(
        "MemLoop fails this job, because %s. They depend on something that MemLoop cannot see, such"
            + " as the clock, random numbers or where their splits end. Earlier jobs that skipped"
            + " them may have wrong results. Do not reuse the map output of %s",
        finding, ReuseSettings.paths(conf).toString().replaceAll("^\\[|\\]$", ""));
  }

  /** The counters of each of the {@code count} stored maps, in the order of their numbers. */
  public static List<Counters> countersOfMaps(FileSystem fs, Path cache, int count)
      throws IOException {
    Json manifest = JsonFiles.read(fs, new Path(cache, MANIFEST));
    return StoredCounters.read(manifest.objects("counters"), manifest.objects("maps"), count);
  }

  /** For a job whose client has left the stored maps out, so that a reducer must count for them. */
  static void replayCounters(FileSystem fs, Path cache, Reporter reporter) throws IOException {
    new Counts()
        .add(JsonFiles.read(fs, new Path(cache, MANIFEST)).objects("counters"))
        .forEach(reporter::incrCounter);
  }
}
