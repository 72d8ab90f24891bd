package io.memloop.hadoop.coordinator;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.Recognition;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.contract.Binder;
import io.memloop.hadoop.contract.Messages.Empty;
import io.memloop.hadoop.contract.Messages.JobAdvice;
import io.memloop.hadoop.contract.Messages.JobProgress;
import io.memloop.hadoop.contract.Messages.JobRef;
import io.memloop.hadoop.contract.Messages.JobReport;
import io.memloop.hadoop.contract.Messages.JobSubmission;
import io.memloop.hadoop.contract.Messages.LoopDeclaration;
import io.memloop.hadoop.contract.Messages.PlaceAnswer;
import io.memloop.hadoop.contract.Messages.PlaceRequest;
import io.memloop.hadoop.contract.Messages.Placement;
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
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import javax.net.ssl.HttpsURLConnection;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.util.LimitInputStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The coordinator's HTTP interface. It is only ever advice: no call here fails a job. */
public final class Coordinator {
  private static final long LARGEST_ANSWER = 256 << 20;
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

  /**
   * The scheduler's answer for each piece of work; none if there is no answer. {@code job} is empty
   * unless its master will follow the answer.
   */
  public List<Placement> place(List<Work> work, Collection<String> eligibleHosts, String job) {
    PlaceRequest request = new PlaceRequest();
    request.job = job;
    work.forEach(item -> request.work.add(item.toMessage()));
    request.eligible.addAll(eligibleHosts);
    return work.isEmpty()
        ? new ArrayList<>()
        : post("/v1/place", request, PlaceAnswer.class).orElseGet(PlaceAnswer::new).placements;
  }

  public void declare(LoopDeclaration loop) {
    post("/v1/loops", loop, Empty.class);
  }

  /** Empty if the coordinator is not configured or does not answer. */
  private <T> Optional<T> post(String route, Object request, Class<T> type) {
    if (isPaused(FAILED_AT)) {
      return Optional.empty();
    }
    try {
      T answer = exchange(route, request, type);
      FAILED_AT.remove(address);
      return Optional.of(answer);
    } catch (IOException | IllegalArgumentException e) {
      if (FAILED_AT.put(address, System.nanoTime()) == null) {
        LOG.warn("MemLoop goes on without its coordinator at {}: {}", address, e.toString());
      }
      return Optional.empty();
    }
  }

  /** Whether it is worth preparing a call to {@link #submit} or {@link #tell}. */
  public boolean takesJobs() {
    return !isPaused(FAILED_AT) && !isPaused(JOBS_FAILED_AT);
  }

  public Optional<JobAdvice> submit(JobSubmission job) {
    return postQuietly("/v1/jobs", job, JobAdvice.class);
  }

  public Optional<JobAdvice> tell(JobProgress progress) {
    return postQuietly("/v1/progress", progress, JobAdvice.class);
  }

  /** What these jobs have read together, as {@code memloop explain} has it. */
  public Optional<JobReport> explain(Collection<String> jobIds) {
    JobRef jobs = new JobRef();
    jobs.job = jobIds.stream().map(Recognition::nameOf).collect(Collectors.joining(","));
    return jobIds.isEmpty() ? Optional.empty() : postQuietly("/v1/explain", jobs, JobReport.class);
  }

  /** A failure pauses no other kind of call. */
  private <T> Optional<T> postQuietly(String route, Object request, Class<T> type) {
    try {
      return takesJobs() ? Optional.of(exchange(route, request, type)) : Optional.empty();
    } catch (IOException | IllegalArgumentException e) {
      JOBS_FAILED_AT.put(address, System.nanoTime());
      LOG.debug("MemLoop's coordinator at {} has not taken word of a job", address, e);
      return Optional.empty();
    }
  }

  private boolean isPaused(Map<String, Long> failures) {
    Long failedAt = failures.get(address);
    return address.isEmpty() || (failedAt != null && System.nanoTime() - failedAt < PAUSE_NANOS);
  }

  private <T> T exchange(String route, Object request, Class<T> answer) throws IOException {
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
      out.write(Binder.toJson(request).toBytes());
    }
    try (InputStream in = http.getInputStream()) {
      return Binder.fromJson(Json.read(new LimitInputStream(in, LARGEST_ANSWER)), answer);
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
