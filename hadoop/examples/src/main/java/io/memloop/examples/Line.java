package io.memloop.examples;

/** A line of an edge list, and its place in the file. */
final class Line {
  private static final int LONGEST_EXCERPT = 200;

  final long offset;
  final String text;

  /** Empty for a blank line or a comment. */
  final String content;

  Line(long offset, String text) {
    this.offset = offset;
    this.text = text;
    content = EdgeLines.content(text);
  }

  String excerpt() {
    return text.length() > LONGEST_EXCERPT ? text.substring(0, LONGEST_EXCERPT) + "..." : text;
  }
}
