package io.memloop.hadoop.submit;

import io.memloop.hadoop.common.Json;
import io.memloop.hadoop.common.Settings;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.util.Apps;

/** Prints, as one line of JSON, what {@code memloop doctor} needs to know from Hadoop. */
public final class Survey {
  private static final String VERSION = "META-INF/maven/io.memloop/memloop-hadoop/pom.properties";
  private static final Pattern VARIABLE = Pattern.compile("(?:\\$\\{?|\\{\\{)(\\w+)\\}{0,2}");

  private Survey() {}

  public static void main(String[] arguments) throws IOException {
    Configuration conf = new YarnConfiguration(new JobConf());
    List<Json> managers = new ArrayList<>();
    String failure = null;
    try {
      managers = nodeManagers(conf);
    } catch (IOException | YarnException | RuntimeException e) {
      failure = String.valueOf(e.getMessage());
    }
    boolean isOn = Settings.FRAMEWORK.equals(conf.getTrimmed(MRConfig.FRAMEWORK_NAME));
    Json survey =
        Json.of(
            "is_on",
            isOn,
            "task_jars",
            taskJars(conf),
            "node_managers",
            managers,
            "yarn_error",
            failure);
    System.out.println(new String(survey.toBytes(), StandardCharsets.UTF_8));
  }

  private static List<Json> nodeManagers(Configuration conf) throws IOException, YarnException {
    // Hadoop would go on trying for a quarter of an hour.
    conf.setLong(YarnConfiguration.RESOURCEMANAGER_CONNECT_MAX_WAIT_MS, 3000);
    conf.setLong(YarnConfiguration.RESOURCEMANAGER_CONNECT_RETRY_INTERVAL_MS, 1000);
    conf.setInt(YarnConfiguration.CLIENT_FAILOVER_MAX_ATTEMPTS, 4);
    conf.setInt("ipc.client.connect.max.retries", 0);
    try (YarnClient yarn = YarnClient.createYarnClient()) {
      yarn.init(conf);
      yarn.start();
      List<Json> managers = new ArrayList<>();
      for (NodeReport node : yarn.getNodeReports(NodeState.RUNNING)) {
        long bytes = node.getCapability().getMemorySize() << 20;
        managers.add(Json.of("host", node.getNodeId().getHost(), "memory_bytes", bytes));
      }
      return managers;
    }
  }

  private static List<Json> taskJars(Configuration conf) throws IOException {
    String mapreduce =
        conf.get(
            MRJobConfig.MAPREDUCE_APPLICATION_CLASSPATH,
            MRJobConfig.DEFAULT_MAPREDUCE_APPLICATION_CLASSPATH);
    String[] yarn =
        conf.getTrimmedStrings(
            YarnConfiguration.YARN_APPLICATION_CLASSPATH,
            YarnConfiguration.DEFAULT_YARN_APPLICATION_CLASSPATH);
    Set<File> files = new LinkedHashSet<>();
    for (String entry : expand(mapreduce + "," + String.join(",", yarn), conf).split("[,:]")) {
      File file = new File(entry.trim());
      File[] all =
          file.getName().equals("*")
              ? file.getAbsoluteFile().getParentFile().listFiles()
              : new File[] {file};
      for (File one : all == null ? new ArrayList<File>() : Arrays.asList(all)) {
        files.add(one.getCanonicalFile());
      }
    }
    List<Json> jars = new ArrayList<>();
    for (File file : files) {
      String version = versionIn(file);
      if (version != null) {
        jars.add(Json.of("path", file.getPath(), "version", version));
      }
    }
    return jars;
  }

  /** With the variables that a container would have, as far as this process can tell. */
  private static String expand(String classPath, Configuration conf) {
    Map<String, String> set = new HashMap<>();
    Apps.setEnvFromInputString(set, conf.get(MRJobConfig.MAP_ENV, ""), File.pathSeparator);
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

  /** Null unless it is the adapter. */
  private static String versionIn(File file) {
    try (ZipFile jar = new ZipFile(file)) {
      ZipEntry entry = jar.getEntry(VERSION);
      Properties properties = new Properties();
      if (entry != null) {
        properties.load(jar.getInputStream(entry));
      }
      return properties.getProperty("version");
    } catch (IOException notAJar) {
      return null;
    }
  }
}
