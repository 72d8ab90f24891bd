package io.memloop.hadoop.common;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.HttpsURLConnection;
import org.apache.hadoop.conf.Configuration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The coordinator's HTTP interface. It is only ever advice: no call here fails a job. */
public final class Coordinator {
  private static final Logger LOG = LoggerFactory.getLogger(Coordinator.class);
  private static final long PAUSE_NANOS = TimeUnit.SECONDS.toNanos(5);

  /** By address. A dead coordinator must cost one timeout, not one for each input file. */
  private static final Map<String, Long> FAILED_AT = new ConcurrentHashMap<>();

  /**
   * The same for the calls about jobs, which an older coordinator refuses while it still places.
   */
  private static final Map<String, Long> JOBS_FAILED_AT = new ConcurrentHashMap<>();

  private final String address;
  private final String secretFile;
  private final String authorityFile;
  private final int timeoutMillis;

  public Coordinator(Configuration conf) {
    address = conf.getTrimmed(Settings.COORDINATOR, "");
    secretFile = conf.getTrimmed(Settings.SECRET_FILE, "");
    authorityFile = conf.getTrimmed(Settings.TLS_CA, "");
    timeoutMillis =
        (int) Math.min(Integer.MAX_VALUE, Math.max(1, Settings.coordinatorTimeoutMillis(conf)));
  }

  /** The scheduler's answer for each piece of work; none if there is no answer. */
  public List<Json> place(List<Work> work, Collection<String> eligibleHosts) {
    List<Json> items = new ArrayList<>();
    work.forEach(item -> items.add(item.toJson()));
    return work.isEmpty()
        ? new ArrayList<>()
        : post("/v1/place", Json.of("work", items, "eligible", eligibleHosts))
            .objects("placements");
  }

  /** The answer, which is empty if the coordinator is not configured or does not give one. */
  public Json post(String route, Json request) {
    if (isPaused(FAILED_AT)) {
      return Json.of();
    }
    try {
      Json answer = exchange(route, request.toBytes());
      FAILED_AT.remove(address);
      return answer;
    } catch (IOException | IllegalArgumentException e) {
      if (FAILED_AT.put(address, System.nanoTime()) == null) {
        LOG.warn("MemLoop goes on without its coordinator at {}: {}", address, e.toString());
      }
      return Json.of();
    }
  }

  /** Whether it is worth preparing a call to {@link #tellOfJob}. */
  public boolean takesJobs() {
    return !isPaused(FAILED_AT) && !isPaused(JOBS_FAILED_AT);
  }

  /** Like {@link #post}, but a failure is quiet, and pauses no other kind of call. */
  public Json tellOfJob(String route, Json request) {
    try {
      return takesJobs() ? exchange(route, request.toBytes()) : Json.of();
    } catch (IOException | IllegalArgumentException e) {
      JOBS_FAILED_AT.put(address, System.nanoTime());
      LOG.debug("MemLoop's coordinator at {} has not taken word of a job", address, e);
      return Json.of();
    }
  }

  private boolean isPaused(Map<String, Long> failures) {
    Long failedAt = failures.get(address);
    return address.isEmpty() || (failedAt != null && System.nanoTime() - failedAt < PAUSE_NANOS);
  }

  private Json exchange(String route, byte[] body) throws IOException {
    URI uri = URI.create((authorityFile.isEmpty() ? "http://" : "https://") + address + route);
    HttpURLConnection http = (HttpURLConnection) uri.toURL().openConnection(Proxy.NO_PROXY);
    if (http instanceof HttpsURLConnection) {
      ((HttpsURLConnection) http).setSSLSocketFactory(Trust.onlyIn(authorityFile));
    }
    http.setConnectTimeout(timeoutMillis);
    http.setReadTimeout(timeoutMillis);
    http.setInstanceFollowRedirects(false);
    http.setRequestProperty("Content-Type", "application/json");
    if (!secretFile.isEmpty()) {
      http.setRequestProperty("Authorization", "Bearer " + secret());
    }
    http.setDoOutput(true);
    try (OutputStream out = http.getOutputStream()) {
      out.write(body);
    }
    try (InputStream in = http.getInputStream()) {
      return Json.read(in);
    }
  }

  private String secret() throws IOException {
    String secret = SmallFile.text(secretFile, 1).trim();
    if (!secret.matches("[ -~]+")) {
      throw new IOException(secretFile + " must hold one line of printable ASCII");
    }
    return secret;
  }
}
