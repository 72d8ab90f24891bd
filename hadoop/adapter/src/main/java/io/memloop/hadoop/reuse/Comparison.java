package io.memloop.hadoop.reuse;

import io.memloop.hadoop.RecordDistance;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.util.Progressable;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * The distance between two iterations' output. Both are read side by side and matched by key, so
 * the memory needed is that of the records that are out of step.
 */
public final class Comparison {
  public static final String SUM = "sum";
  public static final String MAX = "max";
  public static final String CHANGED = "changed";

  private static final Pattern BETWEEN_NUMBERS = Pattern.compile("[\\s,]+");
  private static final int RECORDS_PER_PROGRESS = 10_000;

  /** Gives a key and a value, or null at the end. */
  interface Source {
    String[] next() throws IOException;
  }

  private final String kind;
  private final RecordDistance measure;

  private double distance;

  /** Whether some key has fewer records than before, and whether some key has more. */
  boolean lost;

  boolean gained;

  /** {@code kind} is a built-in's name, or that of a {@link RecordDistance} class. */
  public Comparison(String kind, Configuration conf) {
    this.kind = kind;
    if (kind.equals(SUM) || kind.equals(MAX) || kind.equals(CHANGED)) {
      measure = this::numeric;
      return;
    }
    try {
      measure = (RecordDistance) ReflectionUtils.newInstance(conf.getClassByName(kind), conf);
    } catch (ClassNotFoundException e) {
      throw new IllegalArgumentException(
          "the distance class " + kind + " is not in the job's jar", e);
    }
  }

  public void add(Configuration conf, List<Path> previous, List<Path> current, Progressable alive)
      throws IOException {
    try (Records before = new Records(conf, previous, false);
        Records after = new Records(conf, current, true)) {
      add(before, after, alive);
    }
  }

  void add(Source previous, Source current, Progressable alive) throws IOException {
    Map<String, Deque<String>> onlyBefore = new HashMap<>();
    Map<String, Deque<String>> onlyAfter = new HashMap<>();
    for (long count = 1; ; count++) {
      String[] before = previous.next();
      String[] after = current.next();
      if (before == null && after == null) {
        break;
      }
      match(before, onlyBefore, onlyAfter, true);
      match(after, onlyAfter, onlyBefore, false);
      if (count % RECORDS_PER_PROGRESS == 0) {
        alive.progress();
      }
    }
    if (kind.equals(CHANGED)) {
      // A record that one side has in place of another with its key counts once.
      Map<String, Integer> removed = countsOf(onlyBefore);
      Map<String, Integer> added = countsOf(onlyAfter);
      removed.forEach((key, count) -> lost |= count > added.getOrDefault(key, 0));
      added.forEach((key, count) -> gained |= count > removed.getOrDefault(key, 0));
      added.forEach((key, count) -> removed.merge(key, count, Math::max));
      removed.values().forEach(this::merge);
      return;
    }
    lost = !onlyBefore.isEmpty();
    gained = !onlyAfter.isEmpty();
    onlyBefore.forEach((key, values) -> values.forEach(value -> pair(key, value, null)));
    onlyAfter.forEach((key, values) -> values.forEach(value -> pair(key, null, value)));
  }

  private static Map<String, Integer> countsOf(Map<String, Deque<String>> unmatched) {
    Map<String, Integer> counts = new HashMap<>();
    unmatched.values().forEach(keys -> keys.forEach(key -> counts.merge(key, 1, Integer::sum)));
    return counts;
  }

  private void match(
      String[] record,
      Map<String, Deque<String>> own,
      Map<String, Deque<String>> other,
      boolean isPrevious) {
    if (record == null) {
      return;
    }
    // A key may have many records in any order, so "changed" matches whole ones, and keeps keys.
    boolean whole = kind.equals(CHANGED);
    String key = whole ? record[0].length() + ":" + record[0] + record[1] : record[0];
    Deque<String> waiting = other.get(key);
    if (waiting == null) {
      own.computeIfAbsent(key, absent -> new ArrayDeque<>(1)).add(record[whole ? 0 : 1]);
      return;
    }
    String partner = waiting.remove();
    if (waiting.isEmpty()) {
      other.remove(key);
    }
    if (!whole) {
      pair(key, isPrevious ? record[1] : partner, isPrevious ? partner : record[1]);
    }
  }

  private void pair(String key, String previous, String current) {
    merge(measure.between(key, previous, current));
  }

  /** A value is one number or several. What one side lacks counts as zero. */
  private double numeric(String key, String previous, String current) {
    double[] before = numbers(key, previous);
    double[] after = numbers(key, current);
    double total = 0;
    for (int i = 0; i < Math.max(before.length, after.length); i++) {
      double a = i < before.length ? before[i] : 0;
      double b = i < after.length ? after[i] : 0;
      total = combined(total, a == b ? 0 : Math.abs(a - b));
    }
    return total;
  }

  private double[] numbers(String key, String value) {
    String[] words = value == null ? new String[0] : BETWEEN_NUMBERS.split(value.trim());
    double[] numbers = new double[words.length];
    try {
      for (int i = 0; i < words.length; i++) {
        numbers[i] = Double.parseDouble(words[i].equals("inf") ? "Infinity" : words[i]);
      }
    } catch (NumberFormatException e) {
      throw new IllegalArgumentException(
          "the distance '"
              + kind
              + "' needs numbers, but the key '"
              + key
              + "' has '"
              + value
              + "'",
          e);
    }
    return numbers;
  }

  private double combined(double a, double b) {
    return kind.equals(MAX) ? Math.max(a, b) : a + b;
  }

  /** Takes in the distance of other keys. */
  void merge(double found) {
    distance = combined(distance, found);
  }

  public double distance() {
    return distance;
  }
}
