package io.memloop.examples;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** One line of an edge list, as people have them. No I/O. */
final class EdgeLines {
  private static final Pattern NUMBER = Pattern.compile("-?\\d+");
  private static final Pattern SPACED_URLS = Pattern.compile("\\S*[^,; ] +\\w+://.*");
  private static final Pattern ERROR_CELL = Pattern.compile("#(N/A|[A-Z/0]+[!?])");
  private static final String TARGET = "dst|dest|destination|target|to|end";
  private static final Pattern COLUMN_NAME =
      Pattern.compile(
          "(?i)(src|source|from|start|"
              + TARGET
              + ")[ _]?(node|vertex|page|url)?[ _]?(id)?|(node|vertex|id)[ _]?[12]");

  private EdgeLines() {}

  /** None for a blank line or a comment. An empty field is kept, unless only such follow it. */
  static List<String> fields(String raw) {
    String line = withoutComment(raw.replace('\u00a0', ' ').replace('\ufeff', ' '));
    List<String> fields = new ArrayList<>(2);
    char separator = separatorOf(line);
    for (int at = 0; at < line.length(); at++) {
      while (line.charAt(at) == ' ') {
        at++;
      }
      int quoteEnd = line.charAt(at) == '"' ? closingQuote(line, at) : -1;
      int end = line.indexOf(separator, Math.max(at, quoteEnd));
      end = end < 0 ? line.length() : end;
      String field =
          quoteEnd < 0
              ? line.substring(at, end).trim()
              : line.substring(at + 1, quoteEnd).replace("\"\"", "\"");
      // Tabs that only line up columns separate no fields.
      if (!field.isEmpty() || separator != '\t') {
        fields.add(field);
      }
      at = end;
    }
    while (!fields.isEmpty() && fields.get(fields.size() - 1).isEmpty()) {
      fields.remove(fields.size() - 1);
    }
    return fields;
  }

  /** Two quotes in a row stand for one. -1 if there is none. */
  private static int closingQuote(String line, int opening) {
    int quote = line.indexOf('"', opening + 1);
    while (quote >= 0 && line.startsWith("\"\"", quote)) {
      quote = line.indexOf('"', quote + 2);
    }
    return quote;
  }

  /** A '#' inside a name, as in a URL, starts no comment. */
  private static String withoutComment(String line) {
    int hash = line.indexOf('#');
    while (hash >= 0
        && ((hash > 0 && line.charAt(hash - 1) > ' ')
            || ERROR_CELL.matcher(line.substring(hash)).lookingAt())) {
      hash = line.indexOf('#', hash + 1);
    }
    return line.startsWith("%") ? "" : (hash < 0 ? line : line.substring(0, hash)).trim();
  }

  private static char separatorOf(String line) {
    if (line.indexOf('\t') >= 0) {
      return '\t';
    }
    char mark = line.indexOf(',') >= 0 ? ',' : line.indexOf(';') >= 0 ? ';' : ' ';
    // In two URLs that a space parts, such a mark belongs to one of them.
    return mark == ' ' || SPACED_URLS.matcher(line).matches() ? ' ' : mark;
  }

  /** False if a field is empty, or is what a spreadsheet has in place of a value. */
  static boolean areNames(List<String> fields) {
    for (String field : fields) {
      if (field.isEmpty()
          || field.equals("-")
          || (field.charAt(0) == '#' && ERROR_CELL.matcher(field).matches())) {
        return false;
      }
    }
    return true;
  }

  /** Which of a file's first lines names its columns; -1 if none. */
  static int headerOf(List<List<String>> top) {
    for (int at = 0; at < top.size(); at++) {
      if (count(top.get(at), COLUMN_NAME) == 2) {
        return at;
      }
    }
    boolean wordsAboveNumbers =
        top.size() > 1
            && top.get(0).size() > 1
            && count(top.get(0), NUMBER) == 0
            && count(top.get(1), NUMBER) == 2;
    return wordsAboveNumbers ? 0 : -1;
  }

  static boolean namesTargetFirst(List<String> header) {
    return COLUMN_NAME.matcher(header.get(0)).matches()
        && header.get(0).matches("(?i)(" + TARGET + ").*");
  }

  private static long count(List<String> fields, Pattern pattern) {
    return fields.stream().limit(2).filter(field -> pattern.matcher(field).matches()).count();
  }
}
