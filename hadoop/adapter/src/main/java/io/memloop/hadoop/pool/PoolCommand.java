package io.memloop.hadoop.pool;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.pool.client.Connection;
import io.memloop.hadoop.pool.client.Pools;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.GenericOptionsParser;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** The Hadoop side of {@code memloop pool ls} and {@code memloop pool stop}. It prints JSON. */
public final class PoolCommand {
  private static final long POLL_MILLIS = 100;

  private final Configuration conf;
  private final YarnClient yarn;
  private final Pools pools;

  private PoolCommand(Configuration conf, YarnClient yarn) {
    this.conf = conf;
    this.yarn = yarn;
    pools = new Pools(yarn, conf);
  }

  public static void main(String[] arguments) {
    try (YarnClient yarn = YarnClient.createYarnClient()) {
      Configuration conf = new JobConf(new YarnConfiguration());
      List<String> words =
          Arrays.asList(new GenericOptionsParser(conf, arguments).getRemainingArgs());
      // Hadoop would try for a quarter of an hour.
      conf.setLong(
          YarnConfiguration.RESOURCEMANAGER_CONNECT_MAX_WAIT_MS, Settings.poolTimeoutMillis(conf));
      yarn.init(conf);
      yarn.start();
      PoolCommand command = new PoolCommand(conf, yarn);
      if (words.isEmpty() || !words.get(0).matches("ls|stop")) {
        throw new IOException("give ls, or stop and perhaps the ids of pools");
      }
      Json answer =
          words.get(0).equals("ls") ? command.list() : command.stop(words.subList(1, words.size()));
      System.out.println(answer.toAscii());
    } catch (IOException | YarnException | InterruptedException | IllegalArgumentException e) {
      System.err.println(String.valueOf(e.getMessage()).split("\n")[0]);
      System.exit(1);
    }
  }

  private Json list() throws IOException, YarnException {
    List<Json> rows = new ArrayList<>();
    for (ApplicationReport pool : pools.list(null)) {
      Json figures = Json.of();
      String state = "starting";
      if (Pools.isRunning(pool)) {
        try (Connection connection = new Connection(pool, conf)) {
          figures = Json.parse(connection.master.describe().getBytes(StandardCharsets.UTF_8));
          state = figures.object("jobs").flag("closed") ? "stopping" : "running";
        } catch (IOException e) {
          state = "unreachable";
        }
      }
      Json jobs = figures.object("jobs");
      Json workers = figures.object("workers");
      rows.add(
          Json.of(
              "application", pool.getApplicationId().toString(),
              "queue", pool.getQueue(),
              "state", state,
              "started_ms", pool.getStartTime(),
              "jobs_running", jobs.texts("running"),
              "jobs", jobs.number("finished"),
              "workers", workers.number("workers"),
              "workers_busy", workers.number("workers_busy"),
              "workers_started", workers.number("workers_started"),
              "workers_replaced", workers.number("workers_replaced")));
    }
    return Json.of("pools", rows);
  }

  private Json stop(List<String> named) throws IOException, YarnException, InterruptedException {
    List<String> own =
        pools.list(null).stream()
            .map(pool -> pool.getApplicationId().toString())
            .collect(Collectors.toList());
    for (String id : named) {
      if (!own.contains(id)) {
        throw new IOException(id + " is not a live pool of yours; see memloop pool ls");
      }
    }
    List<String> chosen = named.isEmpty() ? own : named;
    List<String> live = new ArrayList<>(chosen);
    while (!live.isEmpty()) {
      for (String id : new ArrayList<>(live)) {
        if (!pressToStop(ApplicationId.fromString(id))) {
          live.remove(id);
        }
      }
      Thread.sleep(live.isEmpty() ? 0 : POLL_MILLIS);
    }
    return Json.of("stopped", chosen);
  }

  /** Returns whether it is still live. One that cannot be asked is killed if it has no job. */
  private boolean pressToStop(ApplicationId id) throws IOException, YarnException {
    ApplicationReport pool = yarn.getApplicationReport(id);
    if (!Pools.isLive(pool)) {
      return false;
    }
    if (Pools.isRunning(pool)) {
      try (Connection connection = new Connection(pool, conf)) {
        connection.master.drain();
        return true;
      } catch (SocketTimeoutException frozen) {
        yarn.failApplicationAttempt(pool.getCurrentApplicationAttemptId());
        return true;
      } catch (IOException endingOrRestarting) {
        return true;
      }
    }
    Path directory = PoolLayout.stagingOf(id, conf);
    if (JobRecord.allIn(directory.getFileSystem(conf), directory).isEmpty()) {
      yarn.killApplication(id, "It was told to stop.");
      PoolLayout.tidy(directory.getFileSystem(conf), directory);
    }
    return true;
  }
}
