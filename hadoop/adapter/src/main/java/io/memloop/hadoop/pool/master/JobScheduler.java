package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.master.Scheduler;
import io.memloop.hadoop.pool.policy.Demand;
import io.memloop.hadoop.pool.policy.Shape;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.v2.api.records.TaskType;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.FinishApplicationMasterRequest;
import org.apache.hadoop.yarn.api.protocolrecords.FinishApplicationMasterResponse;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterRequest;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.util.resource.Resources;

/** The ResourceManager that one job's master sees. It lends the pool's containers. */
final class JobScheduler implements Scheduler, ApplicationMasterProtocol, Tenant {
  private static final int REDUCE_PRIORITY = 10;
  private static final long QUIET_MILLIS = 250;

  private final Pool pool;
  private final Warmth warmth;
  private final Signal news = new Signal();

  // The pool's lock guards these.
  private final Map<Integer, Demand> demands = new TreeMap<>();
  private final Set<String> blacklist = new HashSet<>();
  private final List<ContainerStatus> ended = new ArrayList<>();
  private final List<NodeReport> changedNodes = new ArrayList<>();
  private Demand forecast;

  JobScheduler(Pool pool, Warmth warmth) {
    this.pool = pool;
    this.warmth = warmth;
  }

  /** A pool without workers starts some for the job's maps, before the job can ask for them. */
  void anticipate(JobConf job) {
    WorkerJvm jvm = warmth.jvmOf(TaskType.MAP);
    if (jvm != null && pool.containers.isEmpty()) {
      Resource largest = pool.yarn.registration.getMaximumResourceCapability();
      Demand expected = Forecast.of(job, jvm, largest, this);
      synchronized (pool.containers) {
        forecast = expected;
        pool.containers.roster.demands.add(expected);
      }
      pool.containers.changed.raise();
    }
  }

  @Override
  public ApplicationMasterProtocol protocol() {
    return this;
  }

  @Override
  public void awaitNews() throws InterruptedException {
    news.await(QUIET_MILLIS);
  }

  @Override
  public void wake() {
    news.raise();
  }

  @Override
  public long lastContactMillis() {
    return pool.yarn.lastContactMillis;
  }

  @Override
  public RegisterApplicationMasterResponse registerApplicationMaster(
      RegisterApplicationMasterRequest request) {
    pool.containers.join(this);
    wake();
    return pool.yarn.registration;
  }

  @Override
  public FinishApplicationMasterResponse finishApplicationMaster(
      FinishApplicationMasterRequest request) {
    return FinishApplicationMasterResponse.newInstance(true);
  }

  @Override
  public AllocateResponse allocate(AllocateRequest request) {
    Containers containers = pool.containers;
    synchronized (containers) {
      long now = Time.monotonicNow();
      request.getAskList().forEach(ask -> note(ask, now));
      if (request.getResourceBlacklistRequest() != null) {
        blacklist.addAll(request.getResourceBlacklistRequest().getBlacklistAdditions());
        request.getResourceBlacklistRequest().getBlacklistRemovals().forEach(blacklist::remove);
      }
      request.getReleaseList().forEach(id -> containers.giveBack(this, id));
      List<Container> granted = new ArrayList<>();
      demands.forEach((priority, demand) -> grant(priority, demand, now, granted));
      AllocateResponse response =
          AllocateResponse.newBuilder()
              .responseId(request.getResponseId() + 1)
              .completedContainersStatuses(new ArrayList<>(ended))
              .allocatedContainers(granted)
              .updatedNodes(new ArrayList<>(changedNodes))
              .availableResources(Resources.add(pool.yarn.headroom, containers.roster.spare()))
              .numClusterNodes(pool.yarn.nodeCount)
              .build();
      response.setApplicationPriority(pool.yarn.priority);
      ended.clear();
      changedNodes.clear();
      if (!request.getAskList().isEmpty()) {
        containers.changed.raise();
      }
      return response;
    }
  }

  private void note(ResourceRequest ask, long now) {
    Demand demand = demands.computeIfAbsent(ask.getPriority().getPriority(), p -> new Demand(this));
    String place = ask.getResourceName();
    if (ResourceRequest.isAnyLocation(place)) {
      demand.shape = new Shape(ask.getCapability(), ask.getNodeLabelExpression(), null);
      // YARN cannot be asked for a host together with a label.
      demand.held = !ask.getRelaxLocality() && demand.shape.label == null;
      demand.setCount(ask.getNumContainers(), now);
      pool.containers.roster.demands.remove(forecast);
      pool.containers.roster.demands.add(demand);
    } else if (!place.startsWith("/")) {
      demand.hosts.put(place, ask.getNumContainers());
    }
  }

  private void grant(int priority, Demand demand, long now, List<Container> granted) {
    if (demand.shape == null) {
      return;
    }
    TaskType type = priority == REDUCE_PRIORITY ? TaskType.REDUCE : TaskType.MAP;
    demand.shape = new Shape(demand.shape.size, demand.shape.label, warmth.jvmOf(type));
    demand.blacklist.clear();
    demand.blacklist.addAll(blacklist);
    for (WorkerContainer held; (held = pool.containers.roster.take(demand, now)) != null; ) {
      Container real = held.container;
      granted.add(
          Container.newInstance(
              real.getId(),
              real.getNodeId(),
              real.getNodeHttpAddress(),
              real.getResource(),
              Priority.newInstance(priority),
              real.getContainerToken()));
    }
  }

  @Override
  public void ended(ContainerStatus status) {
    ended.add(status);
    wake();
  }

  @Override
  public void cannotStart(Shape shape, String why) {
    warmth.cannotStart(shape.jvm, why);
  }

  @Override
  public void spoiled(Shape shape, String why) {
    warmth.spoiled(shape.jvm, why);
  }

  @Override
  public void nodesChanged(List<NodeReport> nodes) {
    changedNodes.addAll(nodes);
    wake();
  }
}
