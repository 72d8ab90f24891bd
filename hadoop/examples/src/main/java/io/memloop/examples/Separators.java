package io.memloop.examples;

import static java.util.stream.Collectors.toList;

import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;

/** Finds the one separator of an edge list from its first lines. No I/O. */
final class Separators {
  /** The one that is least likely to be part of a name comes first. */
  static final String USUAL = "\t;, ";

  private static final List<String> NAMES = Arrays.asList("tab", "semicolon", "comma", "space");
  private static final Pattern SPACED_URLS = Pattern.compile("\\S*[^,; ] +\\w+://.*");
  private static final Pattern DECIMAL_COMMAS_ONLY =
      Pattern.compile("(?:[^,;]++|(?<=\\d),(?=\\d))*+");

  private Separators() {}

  static char named(String name) {
    if (NAMES.contains(name)) {
      return USUAL.charAt(NAMES.indexOf(name));
    }
    if (name.length() != 1 || name.equals("\"")) {
      throw new IllegalArgumentException("--separator must be one character, or one of " + NAMES);
    }
    return name.charAt(0);
  }

  static String nameOf(char separator) {
    int index = USUAL.indexOf(separator);
    return index < 0 ? "'" + separator + "'" : NAMES.get(index);
  }

  /** {@code lines} have content. */
  static char of(List<Line> lines, boolean adjacency) throws UnclearLineException {
    for (Line line : lines.subList(0, Math.min(Header.TOP_LINES, lines.size()))) {
      for (char mark : USUAL.toCharArray()) {
        // The header's own mark settles nothing if it is a space in prose, or the rows lack it.
        if (mark != ' '
            && Header.namesBothEnds(EdgeLines.fields(line.content, mark))
            && 2 * lines.stream().filter(row -> row.content.indexOf(mark) >= 0).count()
                > lines.size()) {
          return mark;
        }
      }
    }
    List<Line> divided = lines.stream().filter(line -> !marksOf(line).isEmpty()).collect(toList());
    StringBuilder common = new StringBuilder();
    for (char mark : USUAL.toCharArray()) {
      if (2 * having(divided, mark).size() >= divided.size()) {
        common.append(mark);
      }
    }
    if (divided.isEmpty()) {
      return ' ';
    }
    if (common.length() == 0) {
      throw new UnclearLineException(
          divided.get(0), "the lines from here on share no separator; give --separator");
    }
    if (common.charAt(0) == '\t') {
      return tabsOrBlanks(divided, adjacency);
    }
    return common.length() == 1 ? common.charAt(0) : among(common.toString(), divided);
  }

  private static char tabsOrBlanks(List<Line> lines, boolean adjacency)
      throws UnclearLineException {
    List<Line> tabbed = having(lines, '\t');
    if (adjacency && tabbed.stream().allMatch(line -> marksOf(line).matches("\t[^\t]*"))) {
      for (Line line : tabbed) {
        if (marksOf(line).length() > 1) {
          throw unclear(line, '\t', marksOf(line).charAt(1));
        }
      }
    }
    // Above the first tab there may be a title.
    List<Line> rows = lines.subList(lines.indexOf(tabbed.get(0)), lines.size());
    String twin = marksOf(tabbed.get(tabbed.size() - 1)).replace('\t', ' ');
    boolean mixesBlanks =
        having(tabbed, ' ').isEmpty() && rows.stream().anyMatch(row -> marksOf(row).equals(twin));
    return mixesBlanks ? ' ' : '\t';
  }

  /** Chooses among two or three marks that most lines have. */
  private static char among(String marks, List<Line> lines) throws UnclearLineException {
    char first = marks.charAt(0);
    char second = marks.charAt(1);
    List<Line> both = having(having(lines, first), second);
    if (both.isEmpty()) {
      return first;
    }
    for (char mark : marks.toCharArray()) {
      // Then every other mark lies beyond the two names.
      if (both.stream().allMatch(line -> marksOf(line).startsWith("" + mark + mark))) {
        if (mark != ' ' || allMatch(both, DECIMAL_COMMAS_ONLY)) {
          return mark;
        }
        throw unclear(both.get(0), first, mark);
      }
    }
    if (marks.endsWith(" ") && allMatch(both, SPACED_URLS)) {
      return ' ';
    }
    // Names often have spaces, so a space is a rival only if it halves lines such as "0,0 0,1".
    if (second != ' ' || both.stream().allMatch(line -> marksOf(line).matches("[,;]+ [,;]+"))) {
      throw unclear(both.get(0), first, second);
    }
    return first;
  }

  private static UnclearLineException unclear(Line line, char one, char other) {
    return new UnclearLineException(
        line,
        String.format(
            "a %s or a %s could separate its fields; give --separator %1$s or --separator %2$s",
            nameOf(one), nameOf(other)));
  }

  private static String marksOf(Line line) {
    return EdgeLines.marks(line.content);
  }

  private static boolean allMatch(List<Line> lines, Pattern pattern) {
    return lines.stream().allMatch(line -> pattern.matcher(line.content.trim()).matches());
  }

  private static List<Line> having(List<Line> lines, char mark) {
    return lines.stream().filter(line -> marksOf(line).indexOf(mark) >= 0).collect(toList());
  }
}
