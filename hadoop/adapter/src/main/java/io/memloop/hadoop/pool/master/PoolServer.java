package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.pool.Order;
import io.memloop.hadoop.pool.PoolProtocol;
import io.memloop.hadoop.proxy.Interpose;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CommonConfigurationKeys;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.mapred.JobStatus;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.v2.api.MRClientProtocol;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.authorize.AuthorizationException;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.ipc.YarnRPC;
import org.apache.hadoop.yarn.security.client.ClientToAMTokenIdentifier;
import org.apache.hadoop.yarn.security.client.ClientToAMTokenSecretManager;

/**
 * The one port of a pool's master. Under Kerberos a caller shows the token that the ResourceManager
 * gives with an application's report, which names the caller; only the pool's owner is served.
 */
final class PoolServer implements PoolProtocol {
  private static final int HANDLERS = 32;
  private static final Pattern JOB_IN_ID = Pattern.compile("^[a-z]+_(\\d+_\\d+)");

  final InetSocketAddress address;
  private final Pool pool;
  private final Jobs jobs;
  private final ClientToAMTokenSecretManager secrets;
  private final RPC.Server server;

  PoolServer(Pool pool, Jobs jobs) throws IOException {
    this.pool = pool;
    this.jobs = jobs;
    secrets = new ClientToAMTokenSecretManager(pool.container.getApplicationAttemptId(), null);
    Configuration conf = new Configuration(pool.conf);
    // The site's policy has no line for this protocol, and the check of the owner is stricter.
    conf.setBoolean(CommonConfigurationKeys.HADOOP_SECURITY_AUTHORIZATION, false);
    Object router =
        Proxy.newProxyInstance(
            getClass().getClassLoader(),
            new Class<?>[] {MRClientProtocol.class},
            (self, method, arguments) -> route(method, arguments));
    server =
        (RPC.Server)
            YarnRPC.create(conf)
                .getServer(
                    MRClientProtocol.class,
                    router,
                    new InetSocketAddress(0),
                    conf,
                    secrets,
                    HANDLERS,
                    MRJobConfig.MR_AM_JOB_CLIENT_PORT_RANGE);
    PoolProtocol guarded =
        Interpose.on(
            PoolProtocol.class,
            this,
            (method, arguments, proceed) -> {
              checkOwner();
              return proceed.call();
            });
    // Hadoop registers the engine for a protocol of Writables when it first looks for it.
    RPC.stopProxy(RPC.getProxy(PoolProtocol.class, versionID, server.getListenerAddress(), conf));
    server.addProtocol(RPC.RpcKind.RPC_WRITABLE, PoolProtocol.class, guarded);
    int port = server.getListenerAddress().getPort();
    address = NetUtils.createSocketAddrForHost(System.getenv("NM_HOST"), port);
  }

  /** After the pool has registered, since that gives the key of the tokens. */
  void start() throws IOException {
    Credentials forWorkers = new Credentials(pool.tokens);
    if (UserGroupInformation.isSecurityEnabled()) {
      ByteBuffer given = pool.yarn.registration.getClientToAMTokenMasterKey().duplicate();
      byte[] key = new byte[given.remaining()];
      given.get(key);
      secrets.setMasterKey(key);
      ApplicationAttemptId attempt = pool.container.getApplicationAttemptId();
      Token<ClientToAMTokenIdentifier> token =
          new Token<>(new ClientToAMTokenIdentifier(attempt, pool.user), secrets);
      forWorkers.addToken(new Text("memloop-pool"), token);
    }
    pool.nodes.introduce(address, forWorkers, pool.yarn.registration.getApplicationACLs());
    server.start();
  }

  private void checkOwner() throws IOException {
    String caller = UserGroupInformation.getCurrentUser().getShortUserName();
    if (!caller.equals(pool.user)) {
      throw new AuthorizationException("This pool serves only " + pool.user + ", not " + caller);
    }
  }

  /** Passes one of Hadoop's calls to the master of the job that the request names. */
  private Object route(Method method, Object[] arguments) throws Throwable {
    checkOwner();
    for (Method getter : arguments[0].getClass().getMethods()) {
      if (getter.getName().matches("get(Job|Task|TaskAttempt)Id")) {
        Matcher id = JOB_IN_ID.matcher(getter.invoke(arguments[0]).toString());
        try {
          return method.invoke(jobs.handlerOf(id.find() ? "job_" + id.group(1) : ""), arguments);
        } catch (InvocationTargetException e) {
          throw e.getCause();
        }
      }
    }
    throw new IOException("A pool does not serve " + method.getName());
  }

  @Override
  public Standing submit(String job) throws IOException {
    return jobs.submit(job);
  }

  @Override
  public Standing find(String job) {
    return jobs.find(job);
  }

  @Override
  public boolean awaitEnd(String job) throws IOException {
    return jobs.awaitEnd(job);
  }

  @Override
  public JobStatus[] jobs() {
    return jobs.statuses();
  }

  @Override
  public boolean kill(String jobOrLoop) {
    return jobs.kill(jobOrLoop);
  }

  @Override
  public String describe() throws IOException {
    return Json.of("jobs", jobs.figures(), "workers", pool.containers.figures()).toAscii();
  }

  @Override
  public void drain() {
    jobs.close("it was told to stop");
  }

  @Override
  public Order next(String container) throws IOException {
    return pool.containers.next(container);
  }

  @Override
  public void await(String container) throws IOException {
    pool.containers.await(container);
  }

  @Override
  public void finished(String container, String dirt) throws IOException {
    pool.containers.finished(container, dirt);
  }
}
