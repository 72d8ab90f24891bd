package io.memloop.hadoop.loop;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** A path as the user wrote it, with its placeholders, and where that was. */
final class Declared {
  final String template;
  final String origin;

  Declared(String template, String origin) {
    this.template = template;
    this.origin = origin;
  }

  static String fill(String text, int iteration) {
    return text.replace(Loop.ITERATION, Integer.toString(iteration))
        .replace(Loop.PREVIOUS, Integer.toString(iteration - 1));
  }

  Path at(int iteration, Configuration conf) throws IOException {
    try {
      Path path = new Path(fill(template, iteration));
      return path.getFileSystem(conf).makeQualified(path);
    } catch (IllegalArgumentException e) {
      throw refusal("'" + template + "' is not a path: " + e.getMessage());
    }
  }

  LoopRefusedException refusal(String why) {
    return new LoopRefusedException(origin + why);
  }
}
