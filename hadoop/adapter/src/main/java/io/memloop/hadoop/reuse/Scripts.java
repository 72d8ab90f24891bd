package io.memloop.hadoop.reuse;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.apache.hadoop.conf.Configuration;

/** Streaming gives a script every setting as a variable. The scripts' text shows which they use. */
final class Scripts {
  private static final int LARGEST_SCRIPT = 1 << 20;

  /** An archive may hold a whole interpreter. The files nearest the top are looked at first. */
  private static final int MOST_FILES = 1000;

  private Scripts() {}

  /**
   * Those of {@link Relevance#ASKABLE} that the commands, or the files in a task's directory, name.
   */
  static Set<String> askedIn(Configuration job, Path directory) throws IOException {
    Set<String> asked = new TreeSet<>();
    List<String> words = Fingerprint.streamingWords(job);
    if (String.join("", words).isEmpty()) {
      return asked;
    }
    addNamed(String.join(" ", words), asked);
    Deque<File> files = new ArrayDeque<>();
    words.stream().map(File::new).filter(File::isFile).forEach(files::add);
    files.add(directory.toAbsolutePath().toFile());
    for (int count = 0; count < MOST_FILES && !files.isEmpty(); count++) {
      File file = files.remove();
      File[] children = file.listFiles();
      if (children != null) {
        Arrays.stream(children).sorted().forEach(files::add);
      } else if (file.isFile() && file.canRead() && file.length() <= LARGEST_SCRIPT) {
        addNamed(new String(Files.readAllBytes(file.toPath()), StandardCharsets.ISO_8859_1), asked);
      }
    }
    return asked;
  }

  private static void addNamed(String text, Set<String> asked) {
    String variables =
        text.replace("mapred_tip_id", "mapreduce_task_id")
            .replace("mapred_map_tasks", "mapreduce_job_maps")
            .replace("mapred_input_dir", "mapreduce_input_fileinputformat_inputdir")
            .replace("mapred_output_dir", "mapreduce_output_fileoutputformat_outputdir")
            .replace("mapred_", "mapreduce_");
    Relevance.ASKABLE.stream()
        .filter(key -> variables.contains(key.replace('.', '_')))
        .forEach(asked::add);
  }
}
