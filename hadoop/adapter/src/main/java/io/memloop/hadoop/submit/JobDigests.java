package io.memloop.hadoop.submit;

import io.memloop.hadoop.codec.Digest;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;

/** What a job does, as digests that are cheap to make. Nothing that must be right rests on them. */
final class JobDigests {
  private static final String[] CLASSES = {
    MRJobConfig.INPUT_FORMAT_CLASS_ATTR,
    MRJobConfig.MAP_CLASS_ATTR,
    MRJobConfig.COMBINE_CLASS_ATTR,
    MRJobConfig.PARTITIONER_CLASS_ATTR,
    MRJobConfig.REDUCE_CLASS_ATTR,
    "mapred.input.format.class",
    "mapred.mapper.class",
    "mapred.combiner.class",
    "mapred.partitioner.class",
    "mapred.reducer.class"
  };

  /** What tells the jobs of Streaming, Pig and Hive apart, since they share their classes. */
  private static final String[] SCRIPTS = {
    "stream.map.streamprocessor",
    "stream.combine.streamprocessor",
    "stream.reduce.streamprocessor",
    "pig.alias",
    "pig.job.feature"
  };

  private static final String HIVE_STAGE = "mapreduce.workflow.node.name";
  private static final Pattern NUMBER = Pattern.compile("-?\\d[\\d.]*([eE]-?\\d+)?");

  private JobDigests() {}

  /** The same in each iteration of a loop, even if a command is given the iteration's number. */
  static String step(Configuration job) {
    List<String> parts = classes(job);
    for (String key : SCRIPTS) {
      parts.add(NUMBER.matcher(job.get(key, "")).replaceAll(""));
    }
    parts.add(job.get(HIVE_STAGE));
    return Digest.of(parts.toString());
  }

  /** The jar counts by its length alone, since reading it would slow every job. */
  static String code(Configuration job) throws IOException {
    List<String> parts = classes(job);
    for (String key : SCRIPTS) {
      parts.add(job.get(key));
    }
    parts.add(job.get("stream.addenvironment"));
    parts.add(job.get(MRJobConfig.NUM_REDUCES));
    if (job.get(MRJobConfig.JAR) != null) {
      Path jar = new Path(job.get(MRJobConfig.JAR));
      parts.add(Long.toString(jar.getFileSystem(job).getFileStatus(jar).getLen()));
    }
    return Digest.of(parts.toString());
  }

  private static List<String> classes(Configuration job) {
    List<String> parts = new ArrayList<>();
    for (String key : CLASSES) {
      parts.add(job.get(key));
    }
    Set<String> ofInputs = new TreeSet<>();
    for (String key : new String[] {MultipleInputs.DIR_FORMATS, MultipleInputs.DIR_MAPPERS}) {
      for (String pathAndClass : job.getStringCollection(key)) {
        ofInputs.add(pathAndClass.substring(pathAndClass.lastIndexOf(';') + 1));
      }
    }
    parts.addAll(ofInputs);
    return parts;
  }
}
