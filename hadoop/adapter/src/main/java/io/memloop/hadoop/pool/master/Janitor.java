package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.pool.PoolLayout;
import io.memloop.hadoop.pool.policy.Demand;
import io.memloop.hadoop.pool.policy.Shape;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.Resource;

/** Deletes {@link Leftovers} where the pool has no worker, from a container of the least size. */
final class Janitor implements Tenant {
  private final Containers containers;
  private final Nodes nodes;
  private final Demand demand = new Demand(this);

  Janitor(Containers containers, Nodes nodes) {
    this.containers = containers;
    this.nodes = nodes;
    demand.shape = new Shape(Resource.newInstance(64, 1), null, null);
    demand.held = true;
    demand.urgent = false;
    synchronized (containers) {
      containers.join(this);
      containers.roster.demands.add(demand);
    }
  }

  void makeRound() {
    synchronized (containers) {
      Set<String> hosts = containers.leftovers.hosts();
      for (WorkerContainer held : containers.roster.slots) {
        if (held.shape.isWarm()) {
          hosts.remove(held.host);
        }
      }
      demand.hosts.clear();
      hosts.forEach(host -> demand.hosts.put(host, 1));
      demand.setCount(hosts.size(), Time.monotonicNow());
      for (WorkerContainer held;
          (held = containers.roster.take(demand, Time.monotonicNow())) != null; ) {
        containers.run(held, this, null);
        List<String> command = command(containers.leftovers.take(held.host));
        nodes.start(
            held,
            ContainerLaunchContext.newInstance(null, null, command, null, null, null),
            () -> {});
      }
    }
  }

  /** The NodeManager puts it between double quotes, for a second shell. */
  private static List<String> command(String[] jobs) {
    StringBuilder command = new StringBuilder("IFS=,; for root in \\$LOCAL_DIRS; do rm -rf");
    for (String job : jobs) {
      for (String glob : PoolLayout.localFilesOf(job)) {
        command.append(" \\\"\\$root\\\"/").append(glob);
      }
    }
    return Collections.singletonList(command + "; done");
  }

  @Override
  public void nodesChanged(List<NodeReport> changed) {
    for (NodeReport node : changed) {
      if (node.getNodeState().isUnusable()) {
        containers.leftovers.take(node.getNodeId().getHost());
      }
    }
  }
}
