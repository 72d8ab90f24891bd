package io.memloop.hadoop.reuse;

import io.memloop.hadoop.MemLoopCounter;
import io.memloop.hadoop.MemLoopFileSystem;
import io.memloop.hadoop.cache.Tally;
import io.memloop.hadoop.job.Counts;
import java.util.EnumSet;
import java.util.Locale;
import java.util.Set;
import org.apache.hadoop.fs.FileContext;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.FileSystemCounter;

/**
 * Finds what maps did that skipping them would get wrong: reading or writing other files.
 *
 * <p>MemLoop's file system counts the files that it opens. Every other client shows in Hadoop's
 * statistics, which a map inspects at its end, and reports as a {@link Tally} would be.
 */
public final class Guard {
  private static final String GROUP = FileSystemCounter.class.getName();
  private static final String LOCAL = "file";
  private static final String ADVICE =
      "; ship side files in the distributed cache, where a change is noticed";

  /** No name has an underscore, at which Hadoop would end the scheme. */
  private enum Finding {
    INSPECTED,
    CONTEXT,
    WROTE,
    UNWATCHED;

    String counter() {
      return Tally.SCHEME_PREFIX + name() + "_" + FileSystemCounter.READ_OPS;
    }

    void report(Reporter reporter) {
      reporter.getCounter(GROUP, counter()).setValue(1);
    }

    boolean isIn(Counts counts) {
      return counts.get(GROUP, counter()) > 0;
    }
  }

  private Guard() {}

  /** Runs in a map, after its mapper. */
  static void inspect(Reporter reporter) {
    find().forEach(finding -> finding.report(reporter));
    Finding.INSPECTED.report(reporter);
  }

  /** Whether this map has done nothing against reuse, unless it has opened too many files. */
  @SuppressWarnings("deprecation")
  static boolean seesNothing() {
    return find().isEmpty()
        && FileSystem.getAllStatistics().stream()
            .allMatch(
                client ->
                    LOCAL.equals(client.getScheme())
                        || client.getWriteOps() == 0 && client.getBytesWritten() == 0);
  }

  @SuppressWarnings("deprecation") // only this older registry tells the classes apart
  private static Set<Finding> find() {
    Set<Finding> found = EnumSet.noneOf(Finding.class);
    // A FileContext counts no operations, so that it exists is all that can be known of its reads.
    for (FileSystem.Statistics context : FileContext.getAllStatistics().values()) {
      if (!context.getScheme().equals(LOCAL)) {
        found.add(context.getBytesWritten() > 0 ? Finding.WROTE : Finding.CONTEXT);
      }
    }
    FileSystem.Statistics watched = FileSystem.getStatistics("hdfs", MemLoopFileSystem.class);
    for (FileSystem.Statistics client : FileSystem.getAllStatistics()) {
      String scheme = String.valueOf(client.getScheme());
      if (client != watched
          && !scheme.equals(LOCAL)
          && !scheme.toUpperCase(Locale.ROOT).startsWith(Tally.SCHEME_PREFIX)
          && (client.getReadOps() > 0 || client.getBytesRead() > 0)) {
        found.add(Finding.UNWATCHED);
      }
    }
    return found;
  }

  /** Whether all of {@code maps} maps were inspected, given the sum of their counts. */
  static boolean hasInspected(Counts counts, int maps) {
    return counts.get(GROUP, Finding.INSPECTED.counter()) == maps;
  }

  /** Null if there is none. {@code inputFiles} adds up the files in each map's split. */
  static String objection(Counts maps, long inputFiles) {
    if (Finding.WROTE.isIn(maps) || haveWritten(maps)) {
      return "its mappers write side outputs, which skipped maps would not";
    }
    if (maps.get(MemLoopCounter.FILES_OPENED) > inputFiles) {
      return "its mappers read HDFS files besides their input" + ADVICE;
    }
    if (Finding.CONTEXT.isIn(maps)) {
      return "its mappers use FileContext, and so may read HDFS files besides their input" + ADVICE;
    }
    if (Finding.UNWATCHED.isIn(maps)) {
      return "its mappers read through a file system other than MemLoop's" + ADVICE;
    }
    return null;
  }

  /** An empty file, a directory or a rename shows only as an operation. */
  private static boolean haveWritten(Counts maps) {
    boolean[] wrote = {false};
    maps.forEach(
        (group, name, value) ->
            wrote[0] |=
                group.equals(GROUP)
                    && name.matches("(?!FILE_).*_(BYTES_WRITTEN|WRITE_OPS)")
                    && value > 0);
    return wrote[0];
  }
}
