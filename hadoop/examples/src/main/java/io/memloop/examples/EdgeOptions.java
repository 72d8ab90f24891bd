package io.memloop.examples;

import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;

/** What the user has said of the edge lists. Each flag {@code --NAME} is the key edges.NAME. */
final class EdgeOptions {
  static final String PREFIX = "edges.";
  static final List<String> SWITCHES = Arrays.asList("adjacency", "undirected");
  static final List<String> VALUES = Arrays.asList("separator", "header", "columns");

  final boolean adjacency;
  final boolean undirected;

  /** Null if it is to be found out, as are the two below. */
  final Character separator;

  /** The header's line, from 1; 0 if there is none. */
  final Integer header;

  /** The source's and the target's, each a name or a number from 1. */
  final String[] columns;

  /** Throws an IllegalArgumentException that names a flag with a bad value. */
  EdgeOptions(Configuration conf) {
    adjacency = conf.getBoolean(PREFIX + "adjacency", false);
    undirected = conf.getBoolean(PREFIX + "undirected", false);
    String mark = conf.getRaw(PREFIX + "separator");
    separator = mark == null ? null : Separators.named(mark);
    String line = conf.getTrimmed(PREFIX + "header");
    if (line != null && !line.matches("none|[1-9]\\d{0,5}")) {
      throw new IllegalArgumentException("--header must be a line's number, from 1, or none");
    }
    header = line == null ? null : Integer.valueOf(line.equals("none") ? "0" : line);
    String pair = conf.getRaw(PREFIX + "columns");
    columns = pair == null ? null : pair.trim().split("\\s*,\\s*", -1);
    if (columns != null
        && (columns.length != 2
            || columns[0].equalsIgnoreCase(columns[1])
            || Arrays.stream(columns).anyMatch(column -> column.matches("0*")))) {
      throw new IllegalArgumentException(
          "--columns must be two names or two numbers from 1, such as citing,cited or 2,3");
    }
    if (columns != null && adjacency) {
      throw new IllegalArgumentException("--adjacency reads every column; leave out --columns");
    }
  }
}
