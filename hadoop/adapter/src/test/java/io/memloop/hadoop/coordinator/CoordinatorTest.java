package io.memloop.hadoop.coordinator;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.sun.net.httpserver.HttpServer;
import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.contract.Messages.JobSubmission;
import io.memloop.hadoop.contract.Messages.Placement;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.junit.jupiter.api.Test;

class CoordinatorTest {
  @Test
  void aFileOfCertificatesWithoutAnEndIsRefused() {
    IOException refusal = assertThrows(IOException.class, () -> Trust.onlyIn("/dev/zero"));
    assertEquals("/dev/zero is larger than the limit of 16 MiB", refusal.getMessage());
  }

  @Test
  void oneThatKnowsNoJobsStillPlaces() throws IOException {
    byte[] answer = Json.of("placements", Collections.singleton(Json.of("node", "a"))).toBytes();
    HttpServer older = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    older.createContext(
        "/v1/place",
        call -> {
          call.sendResponseHeaders(200, answer.length);
          call.getResponseBody().write(answer);
          call.close();
        });
    older.start();
    try {
      Configuration conf = new Configuration(false);
      conf.set(Settings.COORDINATOR, "127.0.0.1:" + older.getAddress().getPort());
      Coordinator coordinator = new Coordinator(conf);
      assertFalse(coordinator.submit(new JobSubmission()).isPresent());
      List<Placement> placed =
          coordinator.place(Collections.singletonList(new Work()), Collections.emptyList(), "");
      assertEquals("a", placed.get(0).node);
    } finally {
      older.stop(0);
    }
  }
}
