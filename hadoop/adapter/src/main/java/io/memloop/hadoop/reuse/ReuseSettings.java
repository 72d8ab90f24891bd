package io.memloop.hadoop.reuse;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.conf.StepKeys;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.util.StringUtils;

/** What the user has said about reuse. A bad value is refused, with its key. */
public final class ReuseSettings {
  public static final String PATHS = "memloop.reuse.paths";
  static final String VERIFY = "memloop.reuse.verify";
  static final String LIMIT = "memloop.reuse.limit";
  static final String EXPIRY = "memloop.reuse.expiry";
  static final String DIRECTORY = "memloop.reuse.dir";

  /** The number of maps that the job has asked for, which Hadoop overwrites with the real one. */
  public static final String WANTED_MAPS = StepKeys.PREFIX + "wanted.maps";

  private static final int USES_PER_CHECK = 10;

  private ReuseSettings() {}

  public static boolean hasFlag(Configuration job) {
    return !job.getTrimmed(PATHS, "").isEmpty() && Settings.isOn(job, Settings.REUSE);
  }

  /** Whether a declared loop keeps the job's stored partitions, and deletes them at its end. */
  static boolean isDeclared(Configuration job) {
    return job.get(StepKeys.REUSED_INPUTS) != null;
  }

  public static String wantedMaps(Configuration job) {
    return job.get(WANTED_MAPS, job.get(MRJobConfig.NUM_MAPS, ""));
  }

  /** Those of the flag, and those that a declared loop has named. */
  static List<Path> paths(Configuration job) {
    List<Path> paths = new ArrayList<>();
    if (isDeclared(job)) {
      for (String text : StringUtils.split(job.get(StepKeys.REUSED_INPUTS))) {
        paths.add(new Path(StringUtils.unEscapeString(text)));
      }
    }
    paths.addAll(flagged(job));
    return paths;
  }

  public static List<Path> flagged(Configuration job) {
    List<Path> paths = new ArrayList<>();
    for (String text : entriesOf(job.get(PATHS, ""))) {
      if (!text.trim().isEmpty()) {
        paths.add(new Path(text.trim()));
      }
    }
    return paths;
  }

  /** A path or a glob as one entry of the flag. */
  public static String asEntry(String glob) {
    return String.join("\\,", entriesOf(glob));
  }

  /** Splits at each comma that is neither escaped nor between a glob's braces. */
  private static List<String> entriesOf(String text) {
    List<String> entries = new ArrayList<>();
    int start = 0;
    int depth = 0;
    for (int at = 0; at < text.length(); at += text.charAt(at) == '\\' ? 2 : 1) {
      char next = text.charAt(at);
      depth = Math.max(0, depth + (next == '{' ? 1 : next == '}' ? -1 : 0));
      if (next == ',' && depth == 0) {
        entries.add(text.substring(start, at));
        start = at + 1;
      }
    }
    entries.add(text.substring(start));
    return entries;
  }

  /** The first use of stored output is checked, and then one in this many; 0 if none is. */
  static int usesPerCheck(Configuration job) {
    String text = job.getTrimmed(VERIFY, "false");
    if (text.matches("\\d{1,9}")) {
      return Integer.parseInt(text);
    }
    if (!text.matches("(?i)true|false")) {
      throw new IllegalArgumentException(
          VERIFY + " is '" + text + "'; write true, false, or N to check one use in N");
    }
    return Boolean.parseBoolean(text) ? USES_PER_CHECK : 0;
  }

  /** A declared loop has no limit. */
  static long limitBytes(Configuration job) {
    try {
      long limit = job.getLongBytes(LIMIT, 100L << 30);
      if (limit >= 0) {
        return isDeclared(job) ? Long.MAX_VALUE : limit;
      }
    } catch (IllegalArgumentException e) {
      // The message below says more.
    }
    throw new IllegalArgumentException(
        LIMIT + " is '" + job.get(LIMIT) + "'; write a size such as 500m or 100g");
  }

  static long expiryMillis(Configuration job) {
    return Settings.millis(job, EXPIRY, "1d");
  }
}
