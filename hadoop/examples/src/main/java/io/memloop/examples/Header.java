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

  /** With no word such as "node", these may be the ends of a period. */
  private static final Pattern PERIOD = caseless("from|to|start|end");

  private static final Pattern OF_EDGE = caseless("edge[ _]?(id|index|row|weight|label|type)");

  /** Never a vertex. */
  private static final Pattern ATTRIBUTE =
      caseless(OF_EDGE + "||weight|label|type|cost|count|rating|date|year|since|time.*");

  /** It may number the rows, or be the source, as in "id,parent_id" and "row,column". */
  private static final Pattern KEY = caseless("id|index|row");

  /** After two columns that may be vertices, it only describes them. */
  private static final Pattern DETAIL = caseless(KEY + "|name");

  private static final Pattern ID = caseless("(\\w+_)?id");
  private static final Pattern COLUMN_WORD = caseless(ATTRIBUTE + "|" + KEY + "|" + ID);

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

  /** True of a name such as "edge_id", which no vertex has. */
  static boolean namesEdges(List<String> fields) {
    return fields.size() > 2 && !matching(fields, OF_EDGE).isEmpty();
  }

  /** Whether {@code fields} have a word such as "id" or "type", and the rows none in its column. */
  static boolean mayBeAbove(List<String> fields, List<List<String>> rows) {
    if (rows.isEmpty() || !matching(fields, NUMBER).isEmpty()) {
      return false;
    }
    Pattern word = fields.size() > 2 ? COLUMN_WORD : ID;
    return matching(fields, word).stream()
        .filter(column -> column == 0 || !fields.get(column).isEmpty())
        .anyMatch(column -> countIn(rows, column, word) == 0);
  }

  /** Whether {@code fields} are words, one of which stands above a column of numbers. */
  static boolean isAboveNumbers(List<String> fields, List<List<String>> rows) {
    if (fields.size() < 2 || !matching(fields, NUMBER).isEmpty()) {
      return false;
    }
    for (int column = 0; column < fields.size(); column++) {
      long numbers = countIn(rows, column, NUMBER);
      if (EdgeLines.isName(fields.get(column))
          && numbers > 0.9 * (rows.size() - 1)
          && numbers > 0) {
        return true;
      }
    }
    return false;
  }

  /** The source's column and the target's, from 0. {@code rows} are the first below the header. */
  int[] columns(List<List<String>> rows) throws UnclearLineException {
    List<Integer> candidates = IntStream.range(0, names.size()).boxed().collect(toList());
    candidates.removeAll(names.size() > 2 ? matching(names, ATTRIBUTE) : Collections.emptyList());
    int[] named = pair(SOURCE, TARGET);
    named = named == null ? pair(START, END) : named;
    if (named != null && !mayBePeriod(named, candidates)) {
      return named;
    }
    List<Integer> sources = ends(names, SOURCE, START);
    List<Integer> targets = ends(names, TARGET, END);
    if (named == null && candidates.size() > 2) {
      List<Integer> others = candidates.subList(2, candidates.size());
      List<Integer> firstTwo = candidates.subList(0, 2);
      if (matching(names, DETAIL).containsAll(others)
          || (sources.size() + targets.size() == 2 && namesBothEnds(namesOf(firstTwo)))) {
        others.clear();
      } else if (startsWithRowKey(candidates, rows)) {
        candidates.remove(0);
      }
    }
    if (candidates.size() != 2) {
      throw unclear("the header does not say which columns are the source and the target");
    }
    if (targets.contains(candidates.get(0)) || sources.contains(candidates.get(1))) {
      Collections.reverse(candidates);
    }
    return new int[] {candidates.get(0), candidates.get(1)};
  }

  /** Null unless each names one column. */
  private int[] pair(Pattern source, Pattern target) {
    List<Integer> sources = matching(names, source);
    List<Integer> targets = matching(names, target);
    boolean isOneEach = sources.size() == 1 && targets.size() == 1;
    return isOneEach ? new int[] {sources.get(0), targets.get(0)} : null;
  }

  /** As in "u,v,from,to", where two earlier columns could be the edge. */
  private boolean mayBePeriod(int[] pair, List<Integer> candidates) {
    List<Integer> period = matching(names, PERIOD);
    return (period.contains(pair[0]) || period.contains(pair[1]))
        && candidates.indexOf(Math.min(pair[0], pair[1])) >= 2;
  }

  /**
   * A key's name does not show that it is no vertex. The two other columns must be named as ends;
   * or else the header describes edges, as with a weight, and only the key holds numbers.
   */
  private boolean startsWithRowKey(List<Integer> candidates, List<List<String>> rows) {
    if (candidates.size() != 3 || !matching(names, KEY).contains(candidates.get(0))) {
      return false;
    }
    List<Integer> others = candidates.subList(1, 3);
    return namesBothEnds(namesOf(others))
        || (names.size() > candidates.size()
            && countIn(rows, candidates.get(0), NUMBER) > 0
            && others.stream().allMatch(column -> countIn(rows, column, NUMBER) == 0));
  }

  private List<String> namesOf(List<Integer> columns) {
    return columns.stream().map(names::get).collect(toList());
  }

  private static long countIn(List<List<String>> rows, int column, Pattern pattern) {
    return rows.stream()
        .filter(row -> column < row.size() && pattern.matcher(row.get(column)).matches())
        .count();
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
