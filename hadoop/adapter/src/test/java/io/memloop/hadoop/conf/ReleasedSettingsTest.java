package io.memloop.hadoop.conf;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.memloop.hadoop.codec.Json;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.ToLongFunction;
import org.apache.hadoop.conf.Configuration;
import org.junit.jupiter.api.Test;

/** The first release's times keep their keys, their defaults and their unit. */
class ReleasedSettingsTest {
  private static void check(String key, ToLongFunction<Configuration> millis) throws IOException {
    Json defaults =
        Json.parse(
            Files.readAllBytes(Paths.get("../../tests/released/5d33629/hadoop-settings.json")));
    Configuration conf = new Configuration(false);
    assertEquals(defaults.text(key), millis.applyAsLong(conf) / 1000 + "s");
    conf.set(key, "7000");
    assertEquals(7000, millis.applyAsLong(conf));
  }

  @Test
  void eachTimeMeansTheSame() throws IOException {
    check("memloop.mount.timeout", Settings::mountTimeoutMillis);
    check("memloop.coordinator.timeout", Settings::coordinatorTimeoutMillis);
    check("memloop.placement.wait", Settings::placementWaitMillis);
    check("memloop.loop.lease", Settings::leaseMillis);
  }
}
