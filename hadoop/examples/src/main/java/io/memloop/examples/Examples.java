package io.memloop.examples;

import io.memloop.hadoop.loop.Distance;
import io.memloop.hadoop.loop.Iteration;
import io.memloop.hadoop.loop.Loop;
import io.memloop.hadoop.loop.LoopRefusedException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.commons.cli.CommandLine;
import org.apache.commons.cli.GnuParser;
import org.apache.commons.cli.Options;
import org.apache.commons.cli.ParseException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.util.ShutdownHookManager;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Declares the example jobs as loops. This is the only example class that imports MemLoop. */
public final class Examples extends Configured implements Tool {
  private static final String USAGE =
      "Usage: hadoop jar memloop-examples.jar pagerank    [-D KEY=VALUE] EDGES OUTPUT [--threshold X] [--damping 0.85]\n"
          + "       hadoop jar memloop-examples.jar descendants [-D KEY=VALUE] EDGES OUTPUT --from VERTEX\n"
          + "Both take [--iterations N] [--undirected] [--adjacency] [--resume] [--json]\n"
          + "          [--separator tab|space|comma|semicolon|CHARACTER] [--header LINE|none] [--columns SOURCE,TARGET]";

  private final boolean isPageRank;
  private CommandLine line;
  private Path edges;
  private Path output;
  private boolean reportedLines;

  private Examples(boolean isPageRank) {
    this.isPageRank = isPageRank;
  }

  public static void main(String[] arguments) throws Exception {
    String name = arguments.length == 0 ? "" : arguments[0];
    if (!name.equals("pagerank") && !name.equals("descendants")) {
      System.err.println(USAGE);
      System.exit(2);
    }
    String[] rest = Arrays.copyOfRange(arguments, 1, arguments.length);
    System.exit(ToolRunner.run(new Examples(name.equals("pagerank")), rest));
  }

  @Override
  public int run(String[] arguments) throws InterruptedException, ClassNotFoundException {
    try {
      parse(arguments);
      Path result = isPageRank ? pageRank() : descendants();
      System.err.println("The result is in " + result + "/part-*");
      return 0;
    } catch (ParseException e) {
      System.err.println(e.getMessage() + "\n" + USAGE);
      return 2;
    } catch (IOException e) {
      if (!ShutdownHookManager.get().isShutdownInProgress()) {
        System.err.println(e.getMessage());
      }
      return e instanceof LoopRefusedException ? 2 : 1;
    }
  }

  @SuppressWarnings("deprecation") // Hadoop 3.3 has no later parser
  private void parse(String[] arguments) throws ParseException, IOException {
    Options options = new Options();
    for (String flag : new String[] {"resume", "json"}) {
      options.addOption(null, flag, false, "");
    }
    EdgeOptions.SWITCHES.forEach(flag -> options.addOption(null, flag, false, ""));
    EdgeOptions.VALUES.forEach(flag -> options.addOption(null, flag, true, ""));
    for (String flag :
        (isPageRank ? "iterations threshold damping" : "iterations from").split(" ")) {
      options.addOption(null, flag, true, "");
    }
    line = new GnuParser().parse(options, arguments);
    if (line.getArgs().length != 2 || (!isPageRank && !line.hasOption("from"))) {
      throw new ParseException("An argument is missing, or there is one too many.");
    }
    edges = new Path(line.getArgs()[0]);
    output = new Path(line.getArgs()[1]);
    // No mapper here looks at its task's number or at how many maps there are.
    String ignored = getConf().get("memloop.reuse.ignore", "");
    getConf().set("memloop.reuse.ignore", "mapreduce.task.partition,mapreduce.job.maps," + ignored);
    setEdgeOptions();
    if (!line.hasOption("resume") && output.getFileSystem(getConf()).exists(output)) {
      throw new IOException(output + " exists already; choose another, or add --resume");
    }
  }

  private void setEdgeOptions() throws ParseException {
    for (String flag : EdgeOptions.SWITCHES) {
      getConf().setBoolean(EdgeOptions.PREFIX + flag, line.hasOption(flag));
    }
    for (String flag : EdgeOptions.VALUES) {
      String value = line.getOptionValue(flag);
      if (value != null) {
        // A job's XML file cannot keep a value that is only a blank.
        boolean isBlank = value.equals(" ") || value.equals("\t");
        getConf()
            .set(EdgeOptions.PREFIX + flag, isBlank ? Separators.nameOf(value.charAt(0)) : value);
      }
    }
    try {
      new EdgeOptions(getConf());
    } catch (IllegalArgumentException e) {
      throw new ParseException(e.getMessage());
    }
  }

  private double number(String flag, double fallback, double least, double most)
      throws ParseException {
    double number;
    try {
      number = line.hasOption(flag) ? Double.parseDouble(line.getOptionValue(flag)) : fallback;
    } catch (NumberFormatException e) {
      number = Double.NaN;
    }
    if (!(number >= least && number <= most)) {
      throw new ParseException("--" + flag + " must be a number from " + least + " to " + most);
    }
    return number;
  }

  private Loop newLoop(String name, int iterations) throws ParseException {
    return new Loop(getConf(), name)
        .setMaxIterations((int) number("iterations", iterations, 1, 1e6))
        .setResume(line.hasOption("resume"))
        .setListener(this::print);
  }

  private void print(Iteration iteration) {
    long malformed = iteration.getCounter(EdgeInputFormat.Lines.MALFORMED);
    if (malformed > 0 && !reportedLines) {
      System.err.println(
          "Skipped "
              + malformed
              + " malformed line(s) of "
              + edges
              + "; the maps' logs quote the first");
    }
    reportedLines = true;
    System.out.println(line.hasOption("json") ? iteration.toJson() : iteration);
  }

  private Path pageRank()
      throws IOException, InterruptedException, ClassNotFoundException, ParseException {
    Configuration conf = getConf();
    conf.setDouble(PageRankJobs.DAMPING, number("damping", 0.85, 0, 1));
    Path shares = new Path(output, "shares/" + Loop.ITERATION);
    Job join = PageRankJobs.join(conf, edges, new Path(output, "ranks/" + Loop.PREVIOUS), shares);
    Job sum = PageRankJobs.sum(conf, shares, new Path(output, "ranks/" + Loop.ITERATION));
    Loop loop =
        newLoop("pagerank", line.hasOption("threshold") ? 100 : 10)
            .addDep(join, sum)
            .reuseMapOutput(join, edges);
    if (line.hasOption("threshold")) {
      loop.stopWhen(sum, Distance.sum(), number("threshold", 0, 0, 2));
    }
    listVertices(new Path(output, "ranks/0"));
    return new Path(output, "ranks/" + loop.run().getIterations());
  }

  private void listVertices(Path ranks)
      throws IOException, InterruptedException, ClassNotFoundException {
    FileSystem fs = ranks.getFileSystem(getConf());
    if (fs.exists(new Path(ranks, "_SUCCESS"))) {
      return;
    }
    EdgeInputFormat.check(getConf(), edges);
    Job start = PageRankJobs.start(getConf(), edges, ranks);
    if (!start.waitForCompletion(true)) {
      throw new IOException("Cannot read " + edges + "; the messages above say why");
    }
    if (start.getCounters().findCounter(TaskCounter.REDUCE_OUTPUT_RECORDS).getValue() == 0) {
      throw new IOException(edges + " has no line with a source and a target");
    }
  }

  private Path descendants() throws IOException, InterruptedException, ParseException {
    Job level =
        DescendantsJob.level(
            getConf(), edges, new Path(output, Loop.PREVIOUS), new Path(output, Loop.ITERATION));
    Loop loop =
        newLoop("descendants", 1000)
            .reuseMapOutput(level, edges)
            .stopWhen(level, Distance.counter(DescendantsJob.Search.CANDIDATES), 0);
    if (edges.getFileSystem(getConf()).globStatus(edges) == null) {
      throw new IOException(edges + " does not exist");
    }
    EdgeInputFormat.check(getConf(), edges);
    Path start = new Path(output, "0/next");
    try (OutputStream out = start.getFileSystem(getConf()).create(start)) {
      String row = line.getOptionValue("from") + "\t" + DescendantsJob.CANDIDATE + "0\n";
      out.write(row.getBytes(StandardCharsets.UTF_8));
    }
    return new Path(output, Integer.toString(loop.run().getIterations()));
  }
}
