package io.memloop.examples;

/** A line of an edge list that could be read in two ways. The message names the flag to give. */
final class UnclearLineException extends Exception {
  private static final long serialVersionUID = 1;

  /** Where the line starts in its file. */
  final long offset;

  UnclearLineException(Line line, String why) {
    super(why + ". The line is: " + line.excerpt());
    offset = line.offset;
  }
}
