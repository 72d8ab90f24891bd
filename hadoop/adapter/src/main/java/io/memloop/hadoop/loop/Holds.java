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
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;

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
  private final Declaration loop;
  private final String tag;
  private final String user;
  private final List<IterationStatus> finished = new ArrayList<>();
  private final long leaseMillis;
  private final Map<Object, Set<String>> invariant = new HashMap<>();
  private final Map<Object, Set<String>> dependent = new HashMap<>();
  private int iteration;
  private long declaredAt;
  private boolean isDeclared;
  private boolean ended;
  private Path result;

  Holds(Declaration loop, String tag) throws IOException {
    this.loop = loop;
    this.tag = tag;
    conf = loop.conf;
    user = UserGroupInformation.getCurrentUser().getShortUserName();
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

  synchronized void noteResult(Path latest) {
    result = latest;
  }

  synchronized void release(Object label) {
    invariant.remove(label);
    dependent.remove(label);
  }

  synchronized void declare(int currentIteration) {
    iteration = currentIteration;
    declaredAt = System.nanoTime();
    isDeclared = true;
    LoopDeclaration message = message();
    message.leaseMillis = leaseMillis;
    if (!ended) {
      coordinator.declare(message);
    }
  }

  synchronized void renew() {
    if (isDeclared
        && (System.nanoTime() - declaredAt) / 1_000_000
            > Math.min(LONGEST_SILENCE_MILLIS, leaseMillis / 3)) {
      declare(iteration);
    }
  }

  /** Releases everything, but leaves what {@code kept} labels to age like any other data. */
  synchronized void end(Collection<?> kept, String outcome, String fault) {
    LoopDeclaration message = message();
    for (Object label : kept) {
      message.keep.addAll(
          invariant.getOrDefault(label, dependent.getOrDefault(label, new HashSet<>())));
    }
    message.outcome = outcome;
    message.fault = fault;
    ended = true;
    coordinator.declare(message);
  }

  private LoopDeclaration message() {
    LoopDeclaration message = new LoopDeclaration();
    message.id = id;
    message.name = loop.name;
    message.user = user;
    message.tag = tag;
    message.iteration = iteration;
    message.maxIterations = loop.maxIterations;
    message.invariant.addAll(all(invariant));
    message.dependent.addAll(all(dependent));
    message.iterations = finished;
    message.threshold = loop.distance == null ? null : finite(loop.threshold);
    message.output = Objects.toString(result, "");
    return message;
  }

  private static Set<String> all(Map<Object, Set<String>> held) {
    Set<String> keys = new HashSet<>();
    held.values().forEach(keys::addAll);
    return keys;
  }
}
