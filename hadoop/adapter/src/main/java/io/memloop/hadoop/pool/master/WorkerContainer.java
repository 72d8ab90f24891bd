package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.pool.Assignment;
import io.memloop.hadoop.pool.policy.Shape;
import io.memloop.hadoop.pool.policy.Slot;
import java.io.IOException;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.yarn.api.records.Container;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A container that the pool holds, and the master's line to its worker. */
final class WorkerContainer extends Slot {
  private static final Logger LOG = LoggerFactory.getLogger(WorkerContainer.class);

  final Container container;
  volatile int shufflePort = -1;

  /** When the worker last called, or was last answered. */
  long heard;

  /** The attempt that it runs; null for none. */
  Object attempt;

  /** Null unless a task is waiting for the worker to fetch it. */
  Assignment assignment;

  /** The worker's call that is waiting for news. It takes up no thread of the server. */
  private Server.Call waiting;

  WorkerContainer(Container container, Shape shape, long now) {
    super(container.getNodeId().getHost(), shape, now);
    this.container = container;
    heard = now;
  }

  Tenant tenant() {
    return (Tenant) owner();
  }

  /** Leaves the present call unanswered until {@link #ring}. */
  void keepWaiting() {
    waiting = Server.getCurCall().get();
    waiting.postponeResponse();
  }

  boolean isWaiting() {
    return waiting != null;
  }

  void ring() {
    Server.Call call = waiting;
    waiting = null;
    try {
      if (call != null) {
        call.sendResponse();
      }
    } catch (IOException e) {
      LOG.warn("Cannot reach {}: {}", container.getId(), e.toString());
    }
  }
}
