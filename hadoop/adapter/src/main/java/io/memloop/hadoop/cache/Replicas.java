package io.memloop.hadoop.cache;

import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.StorageType;

/**
 * Describes a cached copy as HDFS describes a replica. Input formats index a location's arrays in
 * step, and refuse topology paths of unequal depth.
 */
final class Replicas {
  /** For each host, a block that HDFS has there. Only a superuser may list the DataNodes. */
  private final Map<String, BlockLocation> seen = new HashMap<>();

  /** Notes the addresses and racks in a location that HDFS has given. */
  void learn(BlockLocation block) throws IOException {
    for (String host : block.getHosts()) {
      seen.computeIfAbsent(host, unused -> new BlockLocation(block));
    }
  }

  /** A host that has not been seen is given the port and the rack of the block's first replica. */
  void moveTo(List<String> hosts, BlockLocation block) throws IOException {
    if (hosts.isEmpty() || block.getTopologyPaths().length == 0) {
      return;
    }
    String[] names = new String[hosts.size()];
    String[] paths = new String[hosts.size()];
    String[] storageIds = new String[hosts.size()];
    StorageType[] storageTypes = new StorageType[hosts.size()];
    for (int i = 0; i < hosts.size(); i++) {
      String host = hosts.get(i);
      BlockLocation known = seen.get(host);
      if (known == null) {
        String name = block.getNames()[0];
        String path = block.getTopologyPaths()[0];
        names[i] = host + name.substring(name.lastIndexOf(':'));
        paths[i] = path.substring(0, path.lastIndexOf('/') + 1) + names[i];
      } else {
        names[i] = known.getNames()[indexOf(host, known)];
        paths[i] = known.getTopologyPaths()[indexOf(host, known)];
      }
      int replica = indexOf(host, block);
      storageIds[i] = at(block.getStorageIds(), replica, "memloop-" + host);
      storageTypes[i] = at(block.getStorageTypes(), replica, StorageType.DEFAULT);
    }
    block.setCachedHosts(
        Arrays.stream(block.getCachedHosts()).filter(hosts::contains).toArray(String[]::new));
    block.setHosts(hosts.toArray(new String[0]));
    block.setNames(names);
    block.setTopologyPaths(paths);
    block.setStorageIds(storageIds);
    block.setStorageTypes(storageTypes);
  }

  private static int indexOf(String host, BlockLocation block) throws IOException {
    return Arrays.asList(block.getHosts()).indexOf(host);
  }

  private static <T> T at(T[] values, int index, T fallback) {
    return index >= 0 && index < values.length ? values[index] : fallback;
  }
}
