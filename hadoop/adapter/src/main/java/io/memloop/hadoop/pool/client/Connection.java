package io.memloop.hadoop.pool.client;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.pool.PoolProtocol;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CommonConfigurationKeys;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.util.ConverterUtils;

/** A line to the master of a running pool. */
public final class Connection implements Closeable {
  public final ApplicationReport report;
  public final PoolProtocol master;

  public Connection(ApplicationReport report, Configuration conf) throws IOException {
    this.report = report;
    InetSocketAddress address =
        NetUtils.createSocketAddrForHost(report.getHost(), report.getRpcPort());
    UserGroupInformation user =
        UserGroupInformation.createRemoteUser(UserGroupInformation.getCurrentUser().getUserName());
    if (report.getClientToAMToken() != null) {
      user.addToken(ConverterUtils.convertFromYarn(report.getClientToAMToken(), address));
    }
    Configuration quick = impatient(conf);
    master =
        RPC.getProxy(
            PoolProtocol.class,
            PoolProtocol.versionID,
            address,
            user,
            quick,
            NetUtils.getDefaultSocketFactory(quick));
  }

  /** Hadoop would wait for ever for a frozen master, and for seconds for one that has ended. */
  static Configuration impatient(Configuration conf) {
    Configuration quick = new Configuration(conf);
    quick.setLong(
        CommonConfigurationKeys.IPC_CLIENT_RPC_TIMEOUT_KEY, Settings.poolTimeoutMillis(conf));
    for (String retries :
        new String[] {
          CommonConfigurationKeys.IPC_CLIENT_CONNECT_MAX_RETRIES_KEY,
          CommonConfigurationKeys.IPC_CLIENT_CONNECT_MAX_RETRIES_ON_SOCKET_TIMEOUTS_KEY,
          MRJobConfig.MR_CLIENT_TO_AM_IPC_MAX_RETRIES,
          MRJobConfig.MR_CLIENT_TO_AM_IPC_MAX_RETRIES_ON_TIMEOUTS
        }) {
      quick.setInt(retries, 0);
    }
    return quick;
  }

  @Override
  public void close() {
    RPC.stopProxy(master);
  }
}
