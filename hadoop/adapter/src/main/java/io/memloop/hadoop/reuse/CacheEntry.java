package io.memloop.hadoop.reuse;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.hdfs.Hdfs;
import io.memloop.hadoop.hdfs.JsonFiles;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.protocol.LocatedBlock;
import org.apache.hadoop.mapreduce.JobID;

/**
 * One reduce input cache, as {@link Manifest} describes it, and the jobs that have used it.
 *
 * <p>A job writes its use, and then looks for the manifest. Whoever evicts the cache hides the
 * manifest, and then looks for uses. So no running job loses its partitions.
 */
final class CacheEntry {
  private static final String USE = ".use";
  private static final String EVICTING = "evicting";

  /** A job whose staging directory is still there this long after its start has crashed. */
  private static final long LONGEST_JOB_MILLIS = 7L * 24 * 3600 * 1000;

  final Path directory;

  /** When a job last used it. */
  final long touched;

  private final FileSystem fs;
  private Json request;
  private Json manifest;

  CacheEntry(FileSystem fs, Path directory, long touched) {
    this.fs = fs;
    this.directory = directory;
    this.touched = touched;
  }

  /** The one that was made last comes first. */
  static List<CacheEntry> allIn(FileSystem fs, Path parent) throws IOException {
    List<CacheEntry> entries = new ArrayList<>();
    for (FileStatus child : Hdfs.children(fs, parent)) {
      if (child.isDirectory() && child.getPath().getName().matches("job_\\d+_\\d+")) {
        entries.add(new CacheEntry(fs, child.getPath(), child.getModificationTime()));
      }
    }
    Comparator<String> byJob = Comparator.comparing(JobID::forName);
    entries.sort(Comparator.comparing(entry -> entry.directory.getName(), byJob.reversed()));
    return entries;
  }

  /** Another job may delete any of these files at any time. */
  private Json read(Path file) throws IOException {
    try {
      return JsonFiles.read(fs, file);
    } catch (FileNotFoundException e) {
      return Json.of();
    }
  }

  Json request() throws IOException {
    request = request != null ? request : read(new Path(directory, Manifest.REQUEST));
    return request;
  }

  /** Empty unless a job has stored its output here, and has succeeded. */
  Json manifest() throws IOException {
    manifest = manifest != null ? manifest : read(new Path(directory, Manifest.MANIFEST));
    return manifest;
  }

  /** Whether this version of MemLoop can read it. */
  boolean isKnown() throws IOException {
    return request().has("fingerprint") && request().number("version") <= Manifest.VERSION;
  }

  boolean isStored() throws IOException {
    return manifest().has("version");
  }

  /** Without stored output, it is what was known of such maps when the request was made. */
  Relevance relevance() throws IOException {
    return new Relevance().add((isStored() ? manifest() : request()).object("settings"));
  }

  boolean isWhole(int partitions) throws IOException {
    for (int partition = 0; partition < partitions; partition++) {
      Path file = Manifest.partition(directory, partition);
      if (!fs.exists(file)) {
        return false;
      }
      Hdfs.Target target = Hdfs.targetOf(fs, file);
      if (target.client() != null) {
        for (LocatedBlock block :
            target.client().getLocatedBlocks(target.name(), 0, Long.MAX_VALUE).getLocatedBlocks()) {
          if (block.isCorrupt() || block.getLocations().length == 0) {
            return false;
          }
        }
      }
    }
    return true;
  }

  private Map<Path, Json> uses() throws IOException {
    Map<Path, Json> uses = new LinkedHashMap<>();
    for (FileStatus file : Hdfs.children(fs, directory)) {
      if (file.getPath().getName().endsWith(USE) && !Hdfs.isHidden(file.getPath())) {
        uses.put(file.getPath(), read(file.getPath()));
      }
    }
    return uses;
  }

  private boolean isRunning(Json use) throws IOException {
    if (!use.has("staging") || System.currentTimeMillis() - use.number("at") > LONGEST_JOB_MILLIS) {
      return false;
    }
    Path staging = new Path(use.text("staging"));
    return staging.getFileSystem(fs.getConf()).exists(staging);
  }

  /** Returns the use's number, which is 0 for the job that makes the cache. */
  long use(Path submitDir, long expiryMillis) throws IOException {
    Map<Path, Json> earlier = uses();
    long number =
        earlier.values().stream().mapToLong(use -> use.number("number") + 1).max().orElse(0);
    number = Math.max(number, submitDir.getName().equals(directory.getName()) ? 0 : 1);
    long now = System.currentTimeMillis();
    JsonFiles.write(
        fs,
        new Path(directory, submitDir.getName() + USE),
        Json.of(
            "number", number, "staging", submitDir.toString(), "at", now, "keep", expiryMillis));
    for (Map.Entry<Path, Json> use : earlier.entrySet()) {
      if (!isRunning(use.getValue())) {
        fs.delete(use.getKey(), false);
      }
    }
    return number;
  }

  /** Call after {@link #use}. */
  boolean isStillStored() throws IOException {
    return fs.exists(new Path(directory, Manifest.MANIFEST));
  }

  boolean hasBeenVerified() throws IOException {
    return fs.exists(new Path(directory, Manifest.VERIFIED));
  }

  boolean hasBeenReused() throws IOException {
    return uses().values().stream().anyMatch(use -> use.number("number") > 0);
  }

  /** The time runs from the last job's start, or from its last write here. */
  boolean hasExpired(long usualMillis) throws IOException {
    long keep =
        uses().values().stream().mapToLong(use -> use.number("keep")).max().orElse(usualMillis);
    return System.currentTimeMillis() - touched > keep;
  }

  long bytes() throws IOException {
    return Hdfs.children(fs, directory).stream()
        .filter(file -> Manifest.isPartition(file.getPath()))
        .mapToLong(FileStatus::getLen)
        .sum();
  }

  private boolean isInUse() throws IOException {
    for (Json use : uses().values()) {
      if (isRunning(use)) {
        return true;
      }
    }
    return false;
  }

  /** Deletes it, unless a running job uses it. */
  boolean evict() throws IOException {
    if (isInUse()) {
      return false;
    }
    Path shown = new Path(directory, Manifest.MANIFEST);
    Path hidden = new Path(directory, EVICTING);
    boolean hasHidden = fs.rename(shown, hidden);
    if (!isInUse()) {
      return fs.delete(directory, true);
    }
    if (hasHidden) {
      fs.rename(hidden, shown);
    }
    return false;
  }
}
