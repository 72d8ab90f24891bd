package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.pool.worker.Worker;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.security.SecureRandom;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CommonConfigurationKeys;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.ShuffleHandler;
import org.apache.hadoop.mapreduce.security.token.JobTokenIdentifier;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.records.ApplicationAccessType;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** Starts and stops the pool's containers on their NodeManagers, in the background. */
final class Nodes {
  /** A NodeManager's shuffle keeps one secret for each application, so all jobs use this one. */
  final byte[] shuffleSecret = new byte[20];

  private final Configuration conf;
  private final ExecutorService calls = Executors.newCachedThreadPool();
  private final Containers containers;
  private final Map<String, String> workersVariables = new HashMap<>();
  private InetSocketAddress master;
  private ByteBuffer workersTokens;
  private Map<ApplicationAccessType, String> acls;

  Nodes(Configuration conf, Containers containers) {
    this.containers = containers;
    new SecureRandom().nextBytes(shuffleSecret);
    this.conf = conf;
    String protection = conf.get(CommonConfigurationKeys.HADOOP_RPC_PROTECTION, "authentication");
    workersVariables.put(Worker.PROTECTION, protection);
    workersVariables.put(Worker.HEARTBEAT_MILLIS, Long.toString(containers.heartbeatMillis()));
  }

  /** {@code tokens} let a worker call the master, and its NodeManager fetch the framework. */
  void introduce(
      InetSocketAddress address, Credentials tokens, Map<ApplicationAccessType, String> access)
      throws IOException {
    master = address;
    acls = access;
    DataOutputBuffer out = new DataOutputBuffer();
    tokens.writeTokenStorageToStream(out);
    workersTokens = ByteBuffer.wrap(out.getData(), 0, out.getLength());
  }

  void startWorker(WorkerContainer held) throws IOException {
    WorkerJvm jvm = (WorkerJvm) held.shape.jvm;
    Map<String, String> environment = new HashMap<>(jvm.environment);
    environment.putAll(workersVariables);
    Token<JobTokenIdentifier> shuffle =
        new Token<>(new byte[0], shuffleSecret, JobTokenIdentifier.KIND_NAME, new Text());
    ContainerLaunchContext launch =
        ContainerLaunchContext.newInstance(
            jvm.framework,
            environment,
            Collections.singletonList(jvm.command(master)),
            Collections.singletonMap(
                ShuffleHandler.MAPREDUCE_SHUFFLE_SERVICEID,
                ShuffleHandler.serializeServiceData(shuffle)),
            workersTokens.duplicate(),
            acls);
    start(held, launch, () -> {});
  }

  /** One for each call, since a client remembers every container that it has not stopped. */
  private NMClient connect() {
    NMClient client = NMClient.createNMClient();
    client.cleanupRunningContainersOnStop(false);
    client.init(conf);
    client.start();
    return client;
  }

  /** A failure shows as the container's end. */
  void start(WorkerContainer held, ContainerLaunchContext launch, Runnable whenStarted) {
    calls.execute(
        () -> {
          try (NMClient client = connect()) {
            ByteBuffer shuffle =
                client
                    .startContainer(held.container, launch)
                    .get(ShuffleHandler.MAPREDUCE_SHUFFLE_SERVICEID);
            if (shuffle == null) {
              throw new IOException("its NodeManager has no MapReduce shuffle");
            }
            held.shufflePort = ShuffleHandler.deserializeMetaData(shuffle);
            whenStarted.run();
          } catch (IOException | YarnException | RuntimeException e) {
            containers.completed(held.container.getId(), 1, "it could not be started: " + e);
          }
        });
  }

  /** Sooner than the ResourceManager would, which has been told too. */
  Future<?> stop(WorkerContainer held) {
    return calls.submit(
        () -> {
          try (NMClient client = connect()) {
            client.stopContainer(held.container.getId(), held.container.getNodeId());
          }
          return null;
        });
  }
}
