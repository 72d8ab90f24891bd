package io.memloop.hadoop.cache;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.StorageType;
import org.junit.jupiter.api.Test;

class ReplicasTest {
  private static BlockLocation on(String host, String address, String rack) {
    return new BlockLocation(
        new String[] {address},
        new String[] {host},
        new String[] {host},
        new String[] {rack + "/" + address},
        new String[] {"DS-" + host},
        new StorageType[] {StorageType.SSD},
        0,
        1,
        false);
  }

  private static String[] all(String... values) {
    return values;
  }

  @Test
  void eachArrayHasAnEntryForEachCachingHost() throws IOException {
    BlockLocation block = on("a", "10.0.0.1:9866", "/dc/r1");
    Replicas replicas = new Replicas();
    replicas.learn(block);
    replicas.learn(on("b", "10.0.0.2:9867", "/dc/r2"));
    replicas.moveTo(Arrays.asList("c", "b", "a"), block);
    assertArrayEquals(all("c", "b", "a"), block.getHosts());
    assertArrayEquals(all("c:9866", "10.0.0.2:9867", "10.0.0.1:9866"), block.getNames());
    assertArrayEquals(
        all("/dc/r1/c:9866", "/dc/r2/10.0.0.2:9867", "/dc/r1/10.0.0.1:9866"),
        block.getTopologyPaths());
    assertArrayEquals(all("memloop-c", "memloop-b", "DS-a"), block.getStorageIds());
    assertArrayEquals(
        new StorageType[] {StorageType.DISK, StorageType.DISK, StorageType.SSD},
        block.getStorageTypes());
    assertArrayEquals(all("a"), block.getCachedHosts());
  }

  @Test
  void aBlockThatHasBeenMovedStillTellsOfItsReplica() throws IOException {
    BlockLocation first = on("a", "10.0.0.1:9866", "/dc/r1");
    BlockLocation second = on("b", "10.0.0.2:9866", "/dc/r2");
    Replicas replicas = new Replicas();
    replicas.learn(first);
    replicas.learn(second);
    replicas.moveTo(Arrays.asList("b"), first);
    replicas.moveTo(Arrays.asList("a"), second);
    assertArrayEquals(all("/dc/r1/10.0.0.1:9866"), second.getTopologyPaths());
    assertArrayEquals(all(), second.getCachedHosts());
  }

  @Test
  void aBlockWithNoReplicaStaysSo() throws IOException {
    BlockLocation lost = new BlockLocation();
    new Replicas().moveTo(Arrays.asList("a"), lost);
    assertArrayEquals(all(), lost.getHosts());
  }
}
