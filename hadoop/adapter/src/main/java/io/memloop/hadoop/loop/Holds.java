package io.memloop.hadoop.loop;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.contract.Messages.IterationStatus;
import io.memloop.hadoop.contract.Messages.LoopDeclaration;
import io.memloop.hadoop.coordinator.Coordinator;
import io.memloop.hadoop.hdfs.ContentKeys;
import io.memloop.hadoop.hdfs.Hdfs;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * The data that a loop still needs, as told to the coordinator. Each declaration is whole and
 * renews the lease, so a coordinator that restarts learns it all again.
 */
final class Holds {
  private static final long LONGEST_SILENCE_MILLIS = 5000;
  private static final int ITERATIONS_TOLD = 1000;

  private final Configuration conf;
  private final Coordinator coordinator;
  private final String id = UUID.randomUUID().toString();
  private final String name;
  private final Double threshold;
  private final List<IterationStatus> finished = new ArrayList<>();
  private final long leaseMillis;
  private final Map<Object, Set<String>> invariant = new HashMap<>();
  private final Map<Object, Set<String>> dependent = new HashMap<>();
  private int iteration;
  private long declaredAt;
  private boolean ended;

  Holds(Declaration loop) {
    conf = loop.conf;
    name = loop.name;
    threshold = loop.distance == null ? null : finite(loop.threshold);
    coordinator = new Coordinator(conf);
    leaseMillis = Math.max(3 * LoopState.BEAT_MILLIS, Settings.leaseMillis(conf));
  }

  /** Holds the present versions of the files under {@code paths}, in place of {@code label}'s. */
  void hold(Object label, Collection<Path> paths, boolean asInvariant) throws IOException {
    Set<String> keys = new HashSet<>();
    for (Path path : paths) {
      FileSystem fs = path.getFileSystem(conf);
      for (FileStatus file : Hdfs.filesUnder(fs, path)) {
        keys.add(file.getLen() == 0 ? null : ContentKeys.of(fs, file.getPath()));
      }
    }
    keys.remove(null);
    synchronized (this) {
      (asInvariant ? invariant : dependent).put(label, keys);
    }
  }

  /** JSON has no infinity. */
  private static Double finite(Double value) {
    return value != null && Double.isFinite(value) ? value : null;
  }

  /** The next declaration tells of it, for the coordinator's page. */
  synchronized void noteFinished(int number, double seconds, Double distance) {
    IterationStatus status = new IterationStatus();
    status.number = number;
    status.seconds = seconds;
    status.distance = finite(distance);
    finished.add(status);
    finished.subList(0, Math.max(0, finished.size() - ITERATIONS_TOLD)).clear();
  }

  synchronized void release(Object label) {
    invariant.remove(label);
    dependent.remove(label);
  }

  synchronized void declare(int currentIteration) {
    iteration = currentIteration;
    declaredAt = System.nanoTime();
    send(leaseMillis, new ArrayList<>());
  }

  synchronized void renew() {
    if (iteration > 0
        && (System.nanoTime() - declaredAt) / 1_000_000
            > Math.min(LONGEST_SILENCE_MILLIS, leaseMillis / 3)) {
      declare(iteration);
    }
  }

  /** Releases everything, but leaves what {@code kept} labels to age like any other data. */
  synchronized void end(Collection<?> kept) {
    List<String> keep = new ArrayList<>();
    for (Object label : kept) {
      keep.addAll(invariant.getOrDefault(label, dependent.getOrDefault(label, new HashSet<>())));
    }
    send(0, keep);
    ended = true;
  }

  private void send(long lease, List<String> keep) {
    if (!ended) {
      LoopDeclaration loop = new LoopDeclaration();
      loop.id = id;
      loop.name = name;
      loop.iteration = iteration;
      loop.leaseMillis = lease;
      loop.invariant.addAll(all(invariant));
      loop.dependent.addAll(all(dependent));
      loop.keep = keep;
      loop.iterations = finished;
      loop.threshold = threshold;
      coordinator.declare(loop);
    }
  }

  private static Set<String> all(Map<Object, Set<String>> held) {
    Set<String> keys = new HashSet<>();
    held.values().forEach(keys::addAll);
    return keys;
  }
}
