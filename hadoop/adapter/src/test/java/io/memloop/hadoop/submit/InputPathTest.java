package io.memloop.hadoop.submit;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.URI;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.TextInputFormat;
import org.apache.hadoop.mapred.lib.MultipleInputs;
import org.junit.jupiter.api.Test;

class InputPathTest {
  private static InputPath input(String uri) {
    return new InputPath(new Path(uri), URI.create("hdfs://a"));
  }

  private static List<String> listed(JobConf job) throws IOException {
    return InputPath.allOf(job).stream().map(InputPath::asListed).collect(Collectors.toList());
  }

  @Test
  void coversWhatLiesBelowItOrBelowItsMatches() {
    Path file = new Path("hdfs://a/edges/day 1/part-0");
    for (String path : Arrays.asList("/", "/edges", "/edges/day 1/part-0", "/e*/day {1,2}")) {
      assertTrue(input("hdfs://a" + path).covers(file), path);
    }
    for (String uri : Arrays.asList("a/edge", "a/*-0", "b/edges", "b/*", "a/edges/*/*/*")) {
      assertFalse(input("hdfs://" + uri).covers(file), uri);
    }
  }

  @Test
  void namesTheFileSystemOnlyIfItIsNotTheDefault() {
    assertEquals("/my edges", input("hdfs://a/my edges").asListed());
    assertEquals("hdfs://b/edges", input("hdfs://b/edges").asListed());
  }

  @Test
  void theFlagThatIsAdvisedNamesTheSameFiles() throws IOException {
    JobConf job = new JobConf();
    FileInputFormat.setInputPaths(job, new Path("/a,b"), new Path("/day{1,{2,3}}"));
    job.set("memloop.reuse.paths", String.join(",", listed(job)));
    List<InputPath> flagged = InputPath.flaggedIn(job);
    assertEquals(2, flagged.size());
    assertTrue(flagged.get(0).covers(new Path("file:/a,b/part-0")));
    assertTrue(flagged.get(1).covers(new Path("file:/day2/part-0")));
  }

  @Test
  void findsAJobsInputsHoweverTheyWereGiven() throws IOException {
    JobConf job = new JobConf();
    FileInputFormat.setInputPaths(job, new Path("/a,b"), new Path("/c"));
    assertEquals(Arrays.asList("/a\\,b", "/c"), listed(job));
    MultipleInputs.addInputPath(job, new Path("/d"), TextInputFormat.class);
    MultipleInputs.addInputPath(job, new Path("/e"), TextInputFormat.class);
    assertEquals(Arrays.asList("/d", "/e"), listed(job));
  }
}
