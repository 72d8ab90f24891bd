package io.memloop.hadoop.master;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.reuse.Manifest;
import io.memloop.hadoop.reuse.ReusedMaps;
import java.io.IOException;
import org.apache.hadoop.mapreduce.v2.app.AppContext;
import org.apache.hadoop.mapreduce.v2.app.commit.CommitterEvent;
import org.apache.hadoop.mapreduce.v2.app.commit.CommitterJobCommitEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobCommitFailedEvent;
import org.apache.hadoop.service.CompositeService;
import org.apache.hadoop.yarn.event.EventHandler;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Fails a job instead of committing it, if its maps have not given the output that is stored. */
final class VerifyingCommitter extends CompositeService implements EventHandler<CommitterEvent> {
  private static final Logger LOG = LoggerFactory.getLogger(VerifyingCommitter.class);

  private final AppContext context;
  private final EventHandler<CommitterEvent> committer;
  private final ReusedMaps verified;
  private final MapFindings findings;

  VerifyingCommitter(
      AppContext context,
      EventHandler<CommitterEvent> committer,
      ReusedMaps verified,
      JobTallies tallies) {
    super(VerifyingCommitter.class.getName());
    addIfService(committer);
    this.committer = committer;
    this.context = context;
    this.verified = verified;
    findings = tallies.findings;
  }

  @Override
  public void handle(CommitterEvent event) {
    String failure = event instanceof CommitterJobCommitEvent ? failure() : null;
    if (failure == null) {
      committer.handle(event);
    } else {
      context
          .getEventHandler()
          .handle(new JobCommitFailedEvent(((CommitterJobCommitEvent) event).getJobID(), failure));
    }
  }

  private String failure() {
    Json said = findings.of(verified.numbers());
    if (!said.has("digest")) {
      LOG.warn("MemLoop verifies nothing: a map has an older jar, or ran under another master");
      return null;
    }
    try {
      return Manifest.verify(getConfig(), verified.cache, said.number("digest"));
    } catch (IOException e) {
      return "MemLoop cannot verify the stored output of this job's maps: " + e;
    }
  }
}
