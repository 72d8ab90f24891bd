package io.memloop.hadoop.reuse;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.memloop.hadoop.codec.Json;
import java.io.IOException;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.mapred.JobConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class SettingsWatchTest {
  private interface Use {
    void on(JobConf task) throws IOException;
  }

  private static Relevance after(Use use) throws IOException {
    JobConf task = new JobConf();
    task.set("iteration", "3");
    task.set("path", "/ranks/${iteration}");
    SettingsWatch.watch(task);
    use.on(task);
    SettingsWatch watch = SettingsWatch.of(task);
    return new Relevance()
        .add(Json.of("read", watch == null || watch.isListed.get() ? null : watch.read));
  }

  static Stream<Use> readsOfTheIteration() {
    return Stream.of(
        task -> task.getInt("iteration", 0),
        task -> task.getRaw(" iteration "),
        task -> task.onlyKeyExists("iteration"),
        task -> assertEquals("/ranks/3", task.get("path")),
        task -> new JobConf(new Configuration(task)).get("iteration"),
        task -> task.iterator(),
        task -> task.getValByRegex("^iter"),
        task -> task.getPropsWithPrefix("iter"),
        task -> task.write(new DataOutputBuffer()),
        task -> task.writeXml(new DataOutputBuffer()),
        task -> new Configuration(false).addResource(task),
        task -> {
          Configuration copy = new Configuration(task);
          copy.reloadConfiguration();
          copy.get("iteration");
        },
        task -> {
          task.reloadConfiguration();
          task.get("iteration");
        });
  }

  @ParameterizedTest
  @MethodSource("readsOfTheIteration")
  void everyWayToReadASettingIsSeen(Use use) throws IOException {
    assertTrue(after(use).covers("iteration"));
  }

  @Test
  void aKeyCountsIfItWasReadWhileUnsetAndNotIfNothingReadIt() throws IOException {
    Relevance relevance = after(task -> new JobConf(task).get("unset"));
    assertTrue(relevance.covers("unset"));
    assertFalse(relevance.covers("iteration"));
    assertFalse(relevance.covers("mapreduce.output.basename"));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mapreduce.map.java.opts",
        "mapred.child.env",
        "mapreduce.map.env.SEED",
        "mapreduce.job.user.classpath.first",
        "yarn.application.classpath",
        "mapreduce.input.fileinputformat.split.maxsize"
      })
  void whatShapesATaskCountsUnread(String key) throws IOException {
    assertTrue(after(task -> {}).covers(key));
  }
}
