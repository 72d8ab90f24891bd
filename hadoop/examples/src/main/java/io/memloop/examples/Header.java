package io.memloop.examples;

import static java.util.stream.Collectors.toList;

import java.util.Collections;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** The line that names an edge list's columns. No I/O. */
final class Header {
  /** How far down a title may push it. */
  static final int TOP_LINES = 5;

  private static final Pattern NUMBER = Pattern.compile("[-+]?\\d[\\d.,]*([eE][-+]?\\d+)?");
  private static final String KIND = "[ _.-]?(node|vertex|page|url)?[ _.-]?(id|name)?";
  private static final Pattern SOURCE =
      caseless("(src|source|from|origin)" + KIND + "|(node|vertex|id)[ _]?1");
  private static final Pattern TARGET =
      caseless("(dst|dest|destination|target|to)" + KIND + "|(node|vertex|id)[ _]?2");

  /** Beside a source and a target, these are times. */
  private static final Pattern START = caseless(":?start" + KIND);

  private static final Pattern END = caseless(":?end" + KIND);
  private static final Pattern ATTRIBUTE =
      caseless("|(edge[ _]?)?(id|index|row|weight|label|type)|cost|count|rating|date|year|time.*");

  final Line line;
  final List<String> names;

  Header(Line line, List<String> names) {
    this.line = line;
    this.names = names;
  }

  private static Pattern caseless(String pattern) {
    return Pattern.compile(pattern, Pattern.CASE_INSENSITIVE);
  }

  static boolean namesBothEnds(List<String> fields) {
    return !ends(fields, SOURCE, START).isEmpty() && !ends(fields, TARGET, END).isEmpty();
  }

  /** Whether {@code fields} are words, one of which stands above a column of numbers. */
  static boolean isAboveNumbers(List<String> fields, List<List<String>> rows) {
    if (fields.size() < 2 || !matching(fields, NUMBER).isEmpty()) {
      return false;
    }
    for (int column = 0; column < fields.size(); column++) {
      int numbers = 0;
      for (List<String> row : rows) {
        numbers += column < row.size() && NUMBER.matcher(row.get(column)).matches() ? 1 : 0;
      }
      if (EdgeLines.isName(fields.get(column))
          && numbers > 0.9 * (rows.size() - 1)
          && numbers > 0) {
        return true;
      }
    }
    return false;
  }

  /** The source's column and the target's, from 0. */
  int[] columns() throws UnclearLineException {
    List<Integer> sources = ends(names, SOURCE, START);
    List<Integer> targets = ends(names, TARGET, END);
    if (sources.size() == 1 && targets.size() == 1) {
      return new int[] {sources.get(0), targets.get(0)};
    }
    List<Integer> rest = IntStream.range(0, names.size()).boxed().collect(toList());
    rest.removeAll(names.size() > 2 ? matching(names, ATTRIBUTE) : Collections.emptyList());
    if (rest.size() != 2) {
      throw unclear("the header does not say which columns are the source and the target");
    }
    if (targets.contains(rest.get(0)) || sources.contains(rest.get(1))) {
      Collections.reverse(rest);
    }
    return new int[] {rest.get(0), rest.get(1)};
  }

  int columnNamed(String name) throws UnclearLineException {
    List<Integer> found = matching(names, caseless(Pattern.quote(name)));
    if (found.size() != 1) {
      throw unclear("the header has " + found.size() + " columns called '" + name + "'");
    }
    return found.get(0);
  }

  UnclearLineException unclear(String why) {
    return new UnclearLineException(
        line, why + "; give --columns SOURCE,TARGET, as names or as numbers from 1");
  }

  private static List<Integer> ends(List<String> fields, Pattern usual, Pattern otherwise) {
    List<Integer> found = matching(fields, usual);
    return found.isEmpty() ? matching(fields, otherwise) : found;
  }

  private static List<Integer> matching(List<String> fields, Pattern pattern) {
    return IntStream.range(0, fields.size())
        .filter(column -> pattern.matcher(fields.get(column)).matches())
        .boxed()
        .collect(toList());
  }
}
