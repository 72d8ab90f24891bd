package io.memloop.examples;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;

import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/**
 * How one edge list is written: its separator, its header and its columns. It depends only on the
 * file's first lines and the user's flags, so every split of the file has the same. No I/O.
 */
final class EdgeLayout {
  /** How many lines with content decide. */
  static final int SAMPLE_LINES = 100;

  private final EdgeOptions options;
  private final char separator;

  /** The usual number of fields. */
  private int width;

  /** The number of fields in a row with no value missing: the header's, or else the most seen. */
  private int fullWidth;

  /** A row with more fields is malformed. */
  private final int mostFields;

  /** Null if the file has none. */
  private final Line firstRow;

  /** Null if there is none. */
  private final Header header;

  private final int[] columns;

  /** Lines before this offset are a title. */
  private final long titleEnd;

  /** The marks that the file's rows have inside their fields. */
  private final String marksInFields;

  /** {@code head} has every line from the file's first on. */
  EdgeLayout(List<Line> head, EdgeOptions options) throws UnclearLineException {
    this.options = options;
    List<Line> lines = head.stream().filter(line -> !line.content.isEmpty()).collect(toList());
    // Excel's way to name the separator.
    boolean isDeclared = !lines.isEmpty() && lines.get(0).text.matches("\ufeff?sep=.");
    if (options.separator != null) {
      separator = options.separator;
    } else if (isDeclared) {
      separator = lines.get(0).text.charAt(lines.get(0).text.length() - 1);
    } else {
      separator = Separators.of(lines, options.adjacency);
    }
    List<Integer> widths = lines.stream().map(line -> widthOf(line.content)).collect(toList());
    width =
        widths.stream()
            .max(
                Comparator.<Integer>comparingInt(one -> Collections.frequency(widths, one))
                    .thenComparingInt(one -> one))
            .orElse(2);
    fullWidth = widths.stream().max(Comparator.naturalOrder()).orElse(2);
    header = options.header == null ? findHeader(head, lines) : givenHeader(head);
    lines.removeIf(line -> header != null && line.offset <= header.line.offset);
    if (header != null) {
      fullWidth = hasNumberedColumns() ? Math.max(width, header.names.size()) : header.names.size();
    }
    mostFields = findMostFields();
    columns = findColumns(lines);
    titleEnd = header == null ? firstRowOf(lines) : header.line.offset;
    firstRow = lines.stream().filter(line -> !isTitle(line)).findFirst().orElse(null);
    if (header != null && separator == '\t') {
      width = Math.max(width, widthOf(String.join("\t", header.names)));
    }
    marksInFields =
        lines.stream()
            .map(line -> EdgeLines.marks(line.content))
            .filter(marks -> marks.indexOf(separator) >= 0)
            .collect(joining());
  }

  private boolean hasNumberedColumns() {
    return options.columns != null && Arrays.stream(options.columns).allMatch(EdgeLayout::isNumber);
  }

  private int findMostFields() {
    if (header == null || options.adjacency) {
      return Integer.MAX_VALUE;
    }
    // A header may end in columns that have no name.
    int cells = separator == '\t' ? 0 : EdgeLines.fields(header.line.content, separator).size();
    return Math.max(fullWidth, cells);
  }

  private long firstRowOf(List<Line> lines) {
    // In an adjacency list, a line of one field is a vertex.
    return lines.stream()
        .limit(options.adjacency ? 0 : Header.TOP_LINES)
        .filter(line -> fields(line.content).size() > 1)
        .mapToLong(line -> line.offset)
        .findFirst()
        .orElse(0);
  }

  private int widthOf(String content) {
    List<String> fields = trimmed(EdgeLines.fields(content, separator));
    return separator == '\t' ? fields.size() - Collections.frequency(fields, "") : fields.size();
  }

  private List<String> fields(String content) {
    List<String> fields = EdgeLines.fields(content, separator);
    // Tabs only line up columns if the row is full without them. Otherwise a value is missing.
    if (separator == '\t'
        && (options.adjacency
            ? fields.size() != width
            : fields.size() > fullWidth
                && fields.size() - Collections.frequency(fields, "") >= fullWidth)) {
      fields.removeIf(String::isEmpty);
    }
    return trimmed(fields);
  }

  private static List<String> trimmed(List<String> fields) {
    while (!fields.isEmpty() && fields.get(fields.size() - 1).isEmpty()) {
      fields.remove(fields.size() - 1);
    }
    return fields;
  }

  private Header givenHeader(List<Line> head) throws UnclearLineException {
    if (options.header == 0 || head.isEmpty()) {
      return null;
    }
    if (options.header > head.size()) {
      throw new UnclearLineException(
          head.get(head.size() - 1), "--header must name this line or an earlier one");
    }
    return headerAt(head.get(options.header - 1));
  }

  private Header headerAt(Line line) {
    return new Header(line, fields(EdgeLines.content(line.text.replaceFirst("^[#%] *", ""))));
  }

  private Header findHeader(List<Line> head, List<Line> lines) throws UnclearLineException {
    List<List<String>> rows = lines.stream().map(line -> fields(line.content)).collect(toList());
    int found = -1;
    for (int at = 0; at < Math.min(Header.TOP_LINES, rows.size()); at++) {
      List<String> row = rows.get(at);
      boolean isProse = separator == ' ' && row.size() > width;
      if (Header.namesBothEnds(row) || hasGivenNames(row)) {
        found = at;
        if (!isProse) {
          break;
        }
      } else if ((at == 0 || found == at - 1 || rows.get(at - 1).size() < 2)
          && (Header.namesEdges(row)
              || Header.isAboveNumbers(row, rows.subList(at + 1, rows.size())))) {
        found = at;
      }
    }
    for (List<String> above : rows.subList(0, Math.max(0, found))) {
      if (above.size() == width && above.stream().allMatch(EdgeLines::isName)) {
        int number = head.indexOf(lines.get(found)) + 1;
        throw new UnclearLineException(
            lines.get(found),
            "this looks like a header, but there is an edge above it; give --header "
                + number
                + " or --header none");
      }
    }
    if (found >= 0) {
      return new Header(lines.get(found), rows.get(found));
    }
    Header comment = commentHeader(head, lines);
    if (comment == null && !options.adjacency) {
      checkFirstRow(head, lines, rows);
    }
    return comment;
  }

  /** SNAP and NumPy write the header as the last comment. Null if there is none. */
  private Header commentHeader(List<Line> head, List<Line> lines) {
    int first = lines.isEmpty() ? 0 : head.indexOf(lines.get(0));
    if (first == 0 || options.adjacency) {
      return null;
    }
    Header comment = headerAt(head.get(first - 1));
    List<String> names = comment.names;
    boolean fits = names.size() == width;
    return fits && (Header.namesBothEnds(names) || Header.namesEdges(names) || hasGivenNames(names))
        ? comment
        : null;
  }

  private void checkFirstRow(List<Line> head, List<Line> lines, List<List<String>> rows)
      throws UnclearLineException {
    int at = 0;
    while (at < rows.size() && rows.get(at).size() < 2) {
      at++;
    }
    if (at < Math.min(Header.TOP_LINES, rows.size())
        && Header.mayBeAbove(rows.get(at), rows.subList(at + 1, rows.size()))) {
      throw new UnclearLineException(
          lines.get(at),
          "this could be a header or an edge; give --header "
              + (head.indexOf(lines.get(at)) + 1)
              + " or --header none");
    }
  }

  private boolean hasGivenNames(List<String> row) {
    return options.columns != null
        && Arrays.stream(options.columns)
            .allMatch(name -> !isNumber(name) && row.stream().anyMatch(name::equalsIgnoreCase));
  }

  private static boolean isNumber(String column) {
    return column.matches("\\d{1,9}");
  }

  private int[] findColumns(List<Line> rows) throws UnclearLineException {
    if (rows.isEmpty()) {
      return new int[] {0, 1};
    }
    if (options.columns != null) {
      return new int[] {given(options.columns[0], rows), given(options.columns[1], rows)};
    }
    if (header == null || (options.adjacency && !Header.namesBothEnds(header.names))) {
      return new int[] {0, 1};
    }
    List<List<String>> sample = rows.stream().map(row -> fields(row.content)).collect(toList());
    int[] named = header.columns(sample);
    if (options.adjacency) {
      if (named[0] != 0 && !(options.undirected && named[1] == 0)) {
        throw new UnclearLineException(header.line, "--adjacency needs the source column first");
      }
      return named;
    }
    // A name of two words would shift the rest; and R names no column of row numbers.
    boolean isShifted =
        header.names.size() > width
            ? separator == ' ' && named[0] + named[1] > 1
            : header.names.size() == width - 1 && areNumbered(rows);
    boolean lacksNames =
        sample.size() > 1 && sample.stream().allMatch(row -> row.size() > mostFields);
    if (isShifted || lacksNames) {
      throw header.unclear("the header and the rows have different numbers of columns");
    }
    return named;
  }

  private boolean areNumbered(List<Line> rows) {
    return IntStream.range(0, rows.size())
        .allMatch(at -> fields(rows.get(at).content).indexOf(Integer.toString(at + 1)) == 0);
  }

  private int given(String column, List<Line> rows) throws UnclearLineException {
    if (isNumber(column)) {
      return Integer.parseInt(column) - 1;
    }
    if (header == null) {
      throw new UnclearLineException(
          rows.get(0), "no header has both names of --columns; give numbers, or --header LINE");
    }
    return header.columnNamed(column);
  }

  /** Whether a header chose other columns than a file without one would be read by. */
  boolean movesColumns() {
    boolean isUsual =
        options.undirected ? columns[0] + columns[1] == 1 : columns[0] == 0 && columns[1] == 1;
    return options.columns == null && !options.adjacency && !isUsual;
  }

  /** Fails if this file has no header, and could be more rows of {@code other}, which has. */
  void checkAgainst(EdgeLayout other, String otherName) throws UnclearLineException {
    if (header == null
        && firstRow != null
        && fullWidth > Math.max(other.columns[0], other.columns[1])) {
      throw new UnclearLineException(
          firstRow,
          String.format(
              "this file has no header, so its first two columns would be read, but the header of"
                  + " %s chooses others; give --columns %s,%s to read those in every file, or give"
                  + " each file a header",
              otherName, other.columns[0] + 1, other.columns[1] + 1));
    }
  }

  /** Files that were joined end to end repeat it. */
  boolean isHeader(Line line, List<String> fields) {
    return header != null && (line.offset == header.line.offset || fields.equals(header.names));
  }

  /** The fields of a line that has content. */
  List<String> fieldsOf(Line line) throws UnclearLineException {
    List<String> fields = fields(line.content);
    if (options.separator == null && !isTitle(line)) {
      checkSeparator(line, fields);
    }
    return fields;
  }

  private boolean isTitle(Line line) {
    return line.offset < titleEnd;
  }

  private void checkSeparator(Line line, List<String> fields) throws UnclearLineException {
    if ((separator == ',' || separator == ';') && EdgeLines.leavesQuoteOpen(line.content)) {
      throw new UnclearLineException(
          line,
          "a quote is not closed; put each edge on one line, or give --separator "
              + Separators.nameOf(separator)
              + " to read the quote as text");
    }
    if (fields.size() > 1 && (separator != ' ' || !isOddlySpaced(line, fields))) {
      return;
    }
    for (char other : Separators.USUAL.toCharArray()) {
      int count = EdgeLines.fields(line.content.trim(), other).size();
      if (other != separator
          && (other == '\t' || marksInFields.indexOf(other) < 0)
          && count > 1
          && (count == width || options.adjacency)) {
        throw new UnclearLineException(
            line,
            String.format(
                "a %s separates its fields, and a %s those of the file's first lines; make them"
                    + " alike, or give --separator %s to use only that",
                Separators.nameOf(other),
                Separators.nameOf(separator),
                Separators.nameOf(other == ' ' && separator == '\t' ? other : separator)));
      }
    }
  }

  /** Such as "a, b", or "New York", a tab and "Boston". */
  private boolean isOddlySpaced(Line line, List<String> fields) {
    return fields.get(0).endsWith(",")
        || fields.get(0).endsWith(";")
        || (fields.size() != width && !options.adjacency && line.content.indexOf('\t') >= 0);
  }

  /** A source and its targets; none if the line is malformed. */
  List<String> vertices(Line line, List<String> fields) {
    if (isTitle(line)
        || fields.size() > mostFields
        || (!options.adjacency && fields.size() <= Math.max(columns[0], columns[1]))) {
      return Collections.emptyList();
    }
    List<String> names =
        options.adjacency ? fields : Arrays.asList(fields.get(columns[0]), fields.get(columns[1]));
    for (String name : names) {
      if (!EdgeLines.isName(name)) {
        return Collections.emptyList();
      }
    }
    return names;
  }
}
