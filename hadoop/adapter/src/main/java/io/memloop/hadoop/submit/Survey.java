package io.memloop.hadoop.submit;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.Settings;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** Prints, as one line of JSON, what {@code memloop doctor} needs to know from Hadoop. */
public final class Survey {
  private static final String VERSION = "META-INF/maven/io.memloop/memloop-hadoop/pom.properties";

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
            "file_system",
            FileSystemSurvey.take(conf),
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
    Set<File> files = new LinkedHashSet<>();
    for (File file : TaskClassPath.files(conf)) {
      files.add(file.getCanonicalFile());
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
