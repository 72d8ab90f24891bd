package io.memloop.examples;

import io.memloop.hadoop.codec.Json;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.InputFormat;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.TextInputFormat;
import org.apache.hadoop.mapred.lib.CombineTextInputFormat;

/** For the tests of sites: prints where a file's blocks are, and a split that has them all. */
public final class SplitHosts {
  private SplitHosts() {}

  public static void main(String[] arguments) throws Exception {
    JobConf job = new JobConf();
    Path file = new Path(arguments[0]);
    List<Json> blocks = new ArrayList<>();
    for (BlockLocation block : FileSystem.get(job).getFileBlockLocations(file, 0, Long.MAX_VALUE)) {
      blocks.add(
          Json.of(
              "hosts", Arrays.asList(block.getHosts()),
              "names", Arrays.asList(block.getNames()),
              "paths", Arrays.asList(block.getTopologyPaths()),
              "storages", Arrays.asList(block.getStorageIds())));
    }
    TextInputFormat.setInputPaths(job, file);
    job.setLong("mapreduce.input.fileinputformat.split.minsize", Integer.MAX_VALUE);
    TextInputFormat text = new TextInputFormat();
    text.configure(job);
    Json found =
        Json.of(
            "blocks", blocks,
            "text", hostsOfSplits(text, job),
            "combined", hostsOfSplits(new CombineTextInputFormat(), job));
    System.out.println(new String(found.toBytes(), StandardCharsets.UTF_8));
  }

  private static List<List<String>> hostsOfSplits(InputFormat<?, ?> format, JobConf job)
      throws Exception {
    List<List<String>> hosts = new ArrayList<>();
    for (InputSplit split : format.getSplits(job, 1)) {
      hosts.add(Arrays.asList(split.getLocations()));
    }
    return hosts;
  }
}
