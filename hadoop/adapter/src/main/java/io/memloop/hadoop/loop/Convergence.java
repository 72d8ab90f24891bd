package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.job.Counts;
import io.memloop.hadoop.reuse.Comparison;
import io.memloop.hadoop.reuse.LocalComparison;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;

/** Finds an iteration's distance. Where it cannot, it fails, lest a loop pass for converged. */
final class Convergence {
  private final Declaration loop;
  private final LoopState state;

  Convergence(Declaration loop, LoopState state) {
    this.loop = loop;
    this.state = state;
  }

  /** Null if there is none yet. {@code run} is that of the measured step. */
  Double measure(int iteration, StepRun run, CountDownLatch stop, Consumer<String> notes)
      throws IOException, InterruptedException {
    Distance distance = loop.distance;
    if (distance == null || (distance.comparison != null && iteration == 1)) {
      return null;
    }
    double measured =
        distance.comparison != null
            ? compare(iteration, notes)
            : distance.counter != null ? count(iteration, run.counts) : ask(iteration, stop);
    if (Double.isNaN(measured)) {
      throw new IOException("the distance is not a number, so the loop could never converge");
    }
    return measured;
  }

  private double count(int iteration, Counts counts) throws IOException {
    String[] counter = loop.distance.counter;
    if (counts.isEmpty()) {
      throw new IOException(
          "step '"
              + loop.measured.name
              + "' has reported no counters; do its jobs run with mapreduce.framework.name=memloop?");
    }
    // Hadoop omits a counter that nothing has touched. At first, a wrong name is likelier.
    if (iteration == 1 && !counts.has(counter[0], counter[1])) {
      throw new IOException(
          "step '"
              + loop.measured.name
              + "' has no counter '"
              + counter[1]
              + "' in the group '"
              + counter[0]
              + "'");
    }
    return counts.get(counter[0], counter[1]);
  }

  private double ask(int iteration, CountDownLatch stop) throws IOException, InterruptedException {
    String printed;
    StepLog output = loop.logs.open(iteration, "distance");
    StepLog messages = loop.logs.open(iteration, "distance-errors");
    try {
      loop.distance.command.run(iteration, Collections.emptyMap(), stop, output, messages);
      printed = output.tail().trim();
    } catch (IOException e) {
      throw new IOException("the distance: " + e.getMessage(), e);
    } finally {
      loop.logs.finish(output);
      loop.logs.finish(messages);
    }
    String last = printed.substring(printed.lastIndexOf('\n') + 1);
    try {
      return Double.parseDouble(last);
    } catch (NumberFormatException e) {
      throw new IOException(
          "the distance command must end by printing a number, not '" + last + "'", e);
    }
  }

  private double compare(int iteration, Consumer<String> notes) throws IOException {
    Configuration conf = loop.measured.outputSettings(loop.conf);
    List<Path> previous = filesAt(iteration - 1);
    List<Path> current = filesAt(iteration);
    try {
      Comparison total = new Comparison(loop.distance.comparison, conf);
      if (!LocalComparison.gather(comparisons(), previous.size(), current.size(), total)) {
        notes.accept(
            "the reducers of '"
                + loop.measured.name
                + "' have not compared its whole output, so the driver reads it");
        total.add(conf, previous, current, () -> {});
      }
      return total.distance();
    } catch (IllegalArgumentException e) {
      throw new IOException(e.getMessage(), e);
    }
  }

  /** The reducers' reports, but none about an output that the job did not keep. */
  private List<Json> comparisons() throws IOException {
    List<Json> reports = state.reports(loop.measured, StepKeys.COMPARED);
    for (Json job : state.reports(loop.measured, StepKeys.COUNTED)) {
      List<String> discarded = job.texts("discarded");
      reports.removeIf(report -> discarded.contains(report.text("attempt")));
    }
    return reports;
  }

  private List<Path> filesAt(int iteration) throws IOException {
    Path output = loop.measured.output.at(iteration, loop.conf);
    List<FileStatus> files = LocalComparison.outputFiles(loop.conf, output);
    if (files.isEmpty()) {
      throw new IOException(output + " has no files to compare");
    }
    return files.stream().map(FileStatus::getPath).collect(Collectors.toList());
  }
}
