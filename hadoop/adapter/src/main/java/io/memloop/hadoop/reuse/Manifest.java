package io.memloop.hadoop.reuse;

import io.memloop.hadoop.MemLoopCounter;
import io.memloop.hadoop.common.ContentKeys;
import io.memloop.hadoop.common.Counts;
import io.memloop.hadoop.common.Json;
import java.io.IOException;
import java.util.EnumSet;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter;

/**
 * The files of one reduce input cache, in a directory named for the job that made it.
 *
 * <ul>
 *   <li>{@code request}, from the client: the fingerprint, the inputs and the number of maps.
 *   <li>{@code part-N}, from each reducer.
 *   <li>{@code manifest}, from the master once the job has succeeded: the counters to replay, or
 *       why the cache must not be used. Without it the rest means nothing.
 * </ul>
 */
public final class Manifest {
  static final int VERSION = 1;
  static final String REQUEST = "request";
  static final String MANIFEST = "manifest";

  private Manifest() {}

  public static Path partition(Path cache, int partition) {
    return new Path(cache, "part-" + partition);
  }

  /** {@code maps} has the counters of each stored map that succeeded. */
  public static void publish(Configuration conf, Path cache, List<Counters> maps)
      throws IOException {
    FileSystem fs = cache.getFileSystem(conf);
    Json request = Json.read(fs, new Path(cache, REQUEST));
    for (Json input : request.objects("inputs")) {
      Path file = new Path(input.text("path"));
      if (!input.text("key").equals(ContentKeys.of(file.getFileSystem(conf), file))) {
        return;
      }
    }
    if (maps.size() != request.number("maps")) {
      return;
    }
    Counts all = new Counts();
    maps.forEach(all::add);
    Counts replayed = new Counts();
    all.forEach(
        (group, name, value) -> {
          if (isReplayed(group, name)) {
            replayed.add(group, name, value);
          }
        });
    replayed.add(MemLoopCounter.class.getName(), MemLoopCounter.MAPS_SKIPPED.name(), maps.size());
    Json.of("version", VERSION, "counters", replayed.toJson(), "objection", objection(all, request))
        .write(fs, new Path(cache, MANIFEST));
  }

  /** What the maps did that skipping them would get wrong; null if nothing. */
  private static String objection(Counts maps, Json request) {
    boolean[] wrote = {false};
    maps.forEach(
        (group, name, value) ->
            wrote[0] |=
                group.equals(FileSystemCounter.class.getName())
                    && name.endsWith("_BYTES_WRITTEN")
                    && !name.startsWith("FILE_")
                    && value > 0);
    if (wrote[0]) {
      return "its mappers write side outputs, which skipped maps would not";
    }
    if (maps.get(MemLoopCounter.FILES_OPENED) > request.number("files")) {
      return "its mappers read HDFS files besides their input; ship those in the distributed cache, where a change is noticed";
    }
    return null;
  }

  /** The counters that describe the data, and not the work of one run. */
  private static boolean isReplayed(String group, String name) {
    if (group.equals(TaskCounter.class.getName())) {
      return EnumSet.of(
              TaskCounter.MAP_INPUT_RECORDS,
              TaskCounter.MAP_OUTPUT_RECORDS,
              TaskCounter.MAP_OUTPUT_BYTES)
          .contains(TaskCounter.valueOf(name));
    }
    return !group.equals(FileSystemCounter.class.getName())
        && !group.equals(FileInputFormatCounter.class.getName())
        && !group.equals(FileOutputFormatCounter.class.getName())
        && !group.equals(MemLoopCounter.class.getName());
  }

  static void replayCounters(FileSystem fs, Path cache, Reporter reporter) throws IOException {
    new Counts()
        .add(Json.read(fs, new Path(cache, MANIFEST)).objects("counters"))
        .forEach(reporter::incrCounter);
  }
}
