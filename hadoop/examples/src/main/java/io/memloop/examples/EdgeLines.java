package io.memloop.examples;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** One line of an edge list, as people have them. No I/O. */
final class EdgeLines {
  private static final Pattern ERROR_CELL = Pattern.compile("#(N/A|[A-Z/0]+[!?])");

  private EdgeLines() {}

  /** The line without its comment. It is empty if nothing but separators is left. */
  static String content(String raw) {
    String line = withoutComment(raw.replace('\u00a0', ' ').replace('\ufeff', ' '));
    for (int at = 0; at < line.length(); at++) {
      if (line.charAt(at) > ' ' && line.charAt(at) != ',' && line.charAt(at) != ';') {
        return line;
      }
    }
    return "";
  }

  /** A '#' inside quotes or inside a name, as in a URL, starts no comment. */
  private static String withoutComment(String line) {
    if (line.startsWith("%")) {
      return "";
    }
    for (int at = line.indexOf('#') < 0 ? line.length() : 0; at < line.length(); at++) {
      if (opensQuote(line, at)) {
        at = Math.max(at, closingQuote(line, at));
      } else if (line.charAt(at) == '#'
          && (at == 0 || line.charAt(at - 1) <= ' ')
          && !ERROR_CELL.matcher(line.substring(at)).lookingAt()) {
        return line.substring(0, at);
      }
    }
    return line;
  }

  /** Empty fields are kept. The separator ' ' stands for any run of spaces and tabs. */
  static List<String> fields(String content, char separator) {
    String line = separator == ' ' ? content.replace('\t', ' ').trim() : content;
    List<String> fields = new ArrayList<>(2);
    for (int at = 0; at <= line.length(); at++) {
      while (at < line.length() && line.charAt(at) == ' ') {
        at++;
      }
      int quoteEnd = line.startsWith("\"", at) ? closingQuote(line, at) : -1;
      int end = line.indexOf(separator, Math.max(at, quoteEnd));
      end = end < 0 ? line.length() : end;
      String field = line.substring(at, end).trim();
      boolean isQuoted = quoteEnd >= 0 && field.length() == quoteEnd + 1 - at;
      fields.add(isQuoted ? line.substring(at + 1, quoteEnd).replace("\"\"", "\"") : field);
      at = end;
    }
    return fields;
  }

  /**
   * Whatever could separate the line's fields, in order: "a;b;0,5" gives ";;,". A run of blanks
   * counts once, as a tab if it has one, and not at all beside a comma or a semicolon.
   */
  static String marks(String content) {
    StringBuilder marks = new StringBuilder();
    String line = content.trim();
    char blank = 0;
    boolean afterMark = false;
    for (int at = 0; at < line.length(); at++) {
      char next = line.charAt(at);
      if (next == ' ' || next == '\t') {
        blank = blank == '\t' ? blank : next;
        continue;
      }
      boolean isMark = next == ',' || next == ';';
      if (isMark || (blank != 0 && !afterMark)) {
        marks.append(isMark ? next : blank);
      }
      blank = 0;
      afterMark = isMark;
      at = opensQuote(line, at) ? Math.max(at, closingQuote(line, at)) : at;
    }
    return marks.toString();
  }

  /** True of a field that goes on in the next line. */
  static boolean leavesQuoteOpen(String line) {
    for (int at = line.indexOf('"'); at >= 0; at = line.indexOf('"', at + 1)) {
      if (opensQuote(line, at)) {
        at = closingQuote(line, at);
        if (at < 0) {
          return true;
        }
      }
    }
    return false;
  }

  private static boolean opensQuote(String line, int at) {
    return line.charAt(at) == '"' && (at == 0 || " \t,;".indexOf(line.charAt(at - 1)) >= 0);
  }

  /** Two quotes in a row stand for one. -1 if there is none. */
  private static int closingQuote(String line, int opening) {
    int quote = line.indexOf('"', opening + 1);
    while (quote >= 0 && line.startsWith("\"\"", quote)) {
      quote = line.indexOf('"', quote + 2);
    }
    return quote;
  }

  /** False of an empty field, a spreadsheet's mark for none, and one with the jobs' own tab. */
  static boolean isName(String field) {
    return !field.isEmpty()
        && !field.equals("-")
        && field.indexOf('\t') < 0
        && !(field.charAt(0) == '#' && ERROR_CELL.matcher(field).matches());
  }
}
