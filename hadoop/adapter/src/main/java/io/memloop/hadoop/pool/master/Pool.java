package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.master.Internals;
import io.memloop.hadoop.pool.FileCache;
import io.memloop.hadoop.pool.PoolLayout;
import java.io.File;
import java.io.IOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;

/** What the jobs in one pool's master share. */
final class Pool {
  final ContainerId container = ContainerId.fromString(System.getenv("CONTAINER_ID"));
  final int attempt = container.getApplicationAttemptId().getAttemptId();
  final String user = System.getenv("USER");
  final Internals internals = new Internals();
  final FileCache files = new FileCache(new File(".memloop-files"));

  /** This node's own files, on top of which each job's settings are read. */
  final JobConf site;

  /** The settings of the job that started the pool. */
  final JobConf conf;

  final FileSystem staging;
  final Path directory;

  /** The delegation tokens that the ResourceManager renews for as long as the pool lives. */
  final Credentials tokens = new Credentials();

  final Containers containers;
  final Nodes nodes;
  final Yarn yarn;

  Pool(JobConf site, JobConf conf) throws IOException, ReflectiveOperationException {
    this.site = site;
    this.conf = conf;
    for (Token<?> token : UserGroupInformation.getCurrentUser().getTokens()) {
      if (!token.getKind().equals(AMRMTokenIdentifier.KIND_NAME)) {
        tokens.addToken(nameOf(token), token);
      }
    }
    directory = PoolLayout.stagingOf(container.getApplicationAttemptId().getApplicationId(), conf);
    staging = directory.getFileSystem(conf);
    containers = new Containers(Settings.workerIdleMillis(conf), Settings.poolTimeoutMillis(conf));
    nodes = new Nodes(conf, containers);
    yarn = new Yarn(conf, containers, nodes);
  }

  /** A job's credentials, with the pool's token in place of each of the same kind and service. */
  Credentials renewable(Credentials job) {
    Credentials result = new Credentials(job);
    job.getTokenMap()
        .forEach(
            (alias, own) -> {
              Token<?> pools = tokens.getToken(nameOf(own));
              result.addToken(alias, pools == null ? own : pools);
            });
    return result;
  }

  private static Text nameOf(Token<?> token) {
    return new Text(token.getKind() + " " + token.getService());
  }
}
