package io.memloop.hadoop.submit;

import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.Apps;

/** The installed files on a container's class path, if the workers are like this machine. */
final class TaskClassPath {
  private static final Pattern VARIABLE = Pattern.compile("(?:\\$\\{?|\\{\\{)(\\w+)\\}{0,2}");

  private TaskClassPath() {}

  static List<File> files(Configuration conf) {
    List<File> files = new ArrayList<>();
    for (String entry : expand(entries(conf), conf).split("[,:]")) {
      File file = new File(entry.trim());
      if (file.isAbsolute()) {
        File[] all =
            file.getName().equals("*") ? file.getParentFile().listFiles() : new File[] {file};
        files.addAll(all == null ? new ArrayList<>() : Arrays.asList(all));
      }
    }
    return files;
  }

  private static String entries(Configuration conf) {
    String mapreduce =
        conf.get(
            MRJobConfig.MAPREDUCE_APPLICATION_CLASSPATH,
            MRJobConfig.DEFAULT_MAPREDUCE_APPLICATION_CLASSPATH);
    // Hadoop leaves YARN's class path out when it runs MapReduce from an archive.
    if (!conf.getTrimmed(MRJobConfig.MAPREDUCE_APPLICATION_FRAMEWORK_PATH, "").isEmpty()) {
      return mapreduce;
    }
    String[] yarn =
        conf.getTrimmedStrings(
            YarnConfiguration.YARN_APPLICATION_CLASSPATH,
            YarnConfiguration.DEFAULT_YARN_APPLICATION_CLASSPATH);
    return mapreduce + "," + String.join(",", yarn);
  }

  /** With the variables that a container would have, as far as this process can tell. */
  private static String expand(String classPath, Configuration conf) {
    Map<String, String> set = new HashMap<>();
    Apps.setEnvFromInputString(set, conf.get(MRJobConfig.MAP_ENV, ""), File.pathSeparator);
    set.put("PWD", ".");
    StringBuffer expanded = new StringBuffer();
    Matcher variable = VARIABLE.matcher(classPath);
    while (variable.find()) {
      String name = variable.group(1);
      String value = set.getOrDefault(name, System.getenv(name));
      if (value == null || !value.startsWith("/")) {
        value = name.endsWith("_HOME") ? System.getenv("HADOOP_HOME") : null;
      }
      variable.appendReplacement(expanded, Matcher.quoteReplacement(String.valueOf(value)));
    }
    return variable.appendTail(expanded).toString();
  }
}
