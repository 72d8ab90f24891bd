package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.pool.policy.Want;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.PreemptionContainer;
import org.apache.hadoop.yarn.api.records.PreemptionMessage;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.util.resource.Resources;

/** The pool's side of its talk with the ResourceManager. One thread makes the heartbeats. */
final class Yarn {
  private static final long REMEMBERED_MILLIS = 60_000;

  /** The requests for one kind of container. YARN marks what it gives with their id. */
  private static final class Asked {
    final Want want;
    final long id;
    long wantedAt;
    final Deque<ContainerRequest> requests = new ArrayDeque<>();

    Asked(Want want, long id) {
      this.want = want;
      this.id = id;
    }

    /** A container may still come a little after its request was withdrawn. */
    boolean isForgotten() {
      wantedAt = requests.isEmpty() ? wantedAt : Time.monotonicNow();
      return Time.monotonicNow() - wantedAt > REMEMBERED_MILLIS;
    }
  }

  private final AMRMClient<ContainerRequest> client = AMRMClient.createAMRMClient();
  private final Containers containers;
  private final Nodes nodes;
  private final Map<Want, Asked> asked = new HashMap<>();
  private Set<String> blacklist = new HashSet<>();
  private long nextId = 1;

  volatile RegisterApplicationMasterResponse registration;
  volatile Resource headroom = Resources.none();
  volatile int nodeCount;
  volatile Priority priority;
  volatile long lastContactMillis;

  /** How many containers YARN knows the pool to be waiting for. */
  volatile int pending;

  Yarn(Configuration conf, Containers containers, Nodes nodes) {
    this.containers = containers;
    this.nodes = nodes;
    client.init(conf);
    client.start();
  }

  void register(InetSocketAddress address) throws IOException, YarnException {
    registration = client.registerApplicationMaster(address.getHostName(), address.getPort(), "");
  }

  void unregister(String why) throws IOException, YarnException {
    client.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, why, "");
  }

  /** Brings the requests up to date. Returns whether YARN has to be told something. */
  boolean prepare(boolean contended) {
    List<ContainerId> released = containers.review(headroom, contended);
    released.forEach(client::releaseAssignedContainer);
    boolean changed = !released.isEmpty();
    Map<Want, Integer> wants = containers.wants();
    wants.keySet().forEach(want -> asked.computeIfAbsent(want, w -> new Asked(w, nextId++)));
    for (Asked kind : asked.values()) {
      int wanted = wants.getOrDefault(kind.want, 0);
      changed |= wanted != kind.requests.size();
      while (kind.requests.size() < wanted) {
        kind.requests.add(request(kind));
        client.addContainerRequest(kind.requests.getLast());
      }
      while (kind.requests.size() > wanted) {
        client.removeContainerRequest(kind.requests.removeLast());
      }
    }
    asked.values().removeIf(kind -> kind.isForgotten());
    Set<String> now = containers.blacklist();
    if (!now.equals(blacklist)) {
      blacklist.removeAll(now);
      client.updateBlacklist(new ArrayList<>(now), new ArrayList<>(blacklist));
      blacklist = now;
    }
    return changed;
  }

  private static ContainerRequest request(Asked kind) {
    Want want = kind.want;
    // YARN takes no label together with a host.
    boolean anywhere = want.host == null || want.shape.label != null;
    return ContainerRequest.newBuilder()
        .capability(want.shape.size)
        .nodes(anywhere ? null : new String[] {want.host})
        .relaxLocality(anywhere || !want.strict)
        .nodeLabelsExpression(want.shape.label)
        .priority(Priority.newInstance(1))
        .allocationRequestId(kind.id)
        .build();
  }

  void heartbeat() throws IOException, YarnException {
    long began = System.currentTimeMillis();
    AllocateResponse answer = client.allocate(0);
    lastContactMillis = began;
    headroom = answer.getAvailableResources() == null ? headroom : answer.getAvailableResources();
    nodeCount = answer.getNumClusterNodes();
    priority = answer.getApplicationPriority();
    for (Container container : answer.getAllocatedContainers()) {
      accept(container);
    }
    for (ContainerStatus status : answer.getCompletedContainersStatuses()) {
      containers.completed(
          status.getContainerId(), status.getExitStatus(), status.getDiagnostics());
    }
    if (!answer.getUpdatedNodes().isEmpty()) {
      containers.nodesChanged(answer.getUpdatedNodes());
    }
    honour(answer.getPreemptionMessage());
    pending = asked.values().stream().mapToInt(kind -> kind.requests.size()).sum();
  }

  /**
   * One that was given just as its request was withdrawn is kept too: the next task may want it.
   */
  private void accept(Container container) throws IOException {
    Asked kind =
        asked.values().stream()
            .filter(candidate -> candidate.id == container.getAllocationRequestId())
            .findAny()
            .orElse(null);
    if (kind == null) {
      client.releaseAssignedContainer(container.getId());
      return;
    }
    if (!kind.requests.isEmpty()) {
      client.removeContainerRequest(kind.requests.removeLast());
    }
    WorkerContainer held = containers.add(container, kind.want.shape);
    if (held.shape.isWarm()) {
      nodes.startWorker(held);
    }
  }

  private void honour(PreemptionMessage message) {
    List<PreemptionContainer> named = new ArrayList<>();
    if (message != null && message.getStrictContract() != null) {
      named.addAll(message.getStrictContract().getContainers());
    }
    if (message != null && message.getContract() != null) {
      named.addAll(message.getContract().getContainers());
    }
    named.forEach(container -> containers.preempt(container.getId()));
  }
}
