package io.memloop.hadoop.reuse;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.hdfs.Hdfs;
import java.io.IOException;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.task.TaskAttemptContextImpl;
import org.apache.hadoop.util.Progressable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The reduce output cache at work: each reducer compares its new output with that of its partition
 * in the previous iteration, which its node has cached, and the driver adds up their reports.
 */
public final class LocalComparison {
  private static final Logger LOG = LoggerFactory.getLogger(LocalComparison.class);
  private static final Pattern PART = Pattern.compile(".*(?<!-m)-(\\d{5,9})(\\..*)?");

  private LocalComparison() {}

  /** The files of an output that input formats would read. */
  public static List<FileStatus> outputFiles(Configuration conf, Path output) throws IOException {
    return Hdfs.children(output.getFileSystem(conf), output).stream()
        .filter(file -> file.isFile() && !Hdfs.isHidden(file.getPath()))
        .collect(Collectors.toList());
  }

  /** The partition in a file's name, as in {@code part-r-00003.gz}; -1 if there is none. */
  public static int partitionOf(Path file) {
    Matcher name = PART.matcher(file.getName());
    return name.matches() ? Integer.parseInt(name.group(1)) : -1;
  }

  private static List<Path> filesOf(Configuration conf, Path output, int partition)
      throws IOException {
    return outputFiles(conf, output).stream()
        .map(FileStatus::getPath)
        .filter(file -> partitionOf(file) == partition)
        .collect(Collectors.toList());
  }

  /** Never fails the task: without the report, the driver compares the outputs itself. */
  static void report(Configuration conf, TaskAttemptID attempt, Progressable alive) {
    int partition = attempt.getTaskID().getId();
    try {
      List<Path> previous = filesOf(conf, new Path(conf.get(StepKeys.PREVIOUS_OUTPUT)), partition);
      Path uncommitted =
          FileOutputCommitter.getTaskAttemptPath(
              new TaskAttemptContextImpl(conf, attempt), new Path(conf.get(StepKeys.OUTPUT)));
      List<Path> current = filesOf(conf, uncommitted, partition);
      Comparison comparison = new Comparison(conf.get(StepKeys.DISTANCE), conf);
      comparison.add(conf, previous, current, alive);
      Json report =
          Json.of(
              "attempt",
              attempt.toString(),
              "distance",
              comparison.distance(),
              "lost",
              comparison.lost,
              "gained",
              comparison.gained,
              "previous_files",
              previous.size(),
              "files",
              current.size());
      StepKeys.report(conf, attempt.getTaskID() + StepKeys.COMPARED, report);
    } catch (IOException | RuntimeException e) {
      LOG.warn("MemLoop leaves the comparison of this partition to the driver", e);
    }
  }

  /**
   * Adds the reducers' reports to {@code total}, if together they cover both outputs, and those are
   * partitioned alike.
   */
  public static boolean gather(List<Json> reports, int previousFiles, int files, Comparison total) {
    boolean keysMayHaveMoved =
        reports.size() > 1
            && reports.stream().anyMatch(report -> report.flag("lost"))
            && reports.stream().anyMatch(report -> report.flag("gained"));
    boolean covered =
        !keysMayHaveMoved
            && previousFiles == files
            && reports.stream().mapToLong(report -> report.number("previous_files")).sum() == files
            && reports.stream().mapToLong(report -> report.number("files")).sum() == files;
    if (covered) {
      reports.forEach(report -> total.merge(report.decimal("distance")));
    }
    return covered;
  }
}
