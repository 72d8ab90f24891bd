package io.memloop.hadoop.submit;

import io.memloop.hadoop.conf.Settings;
import java.io.IOException;
import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider;

/** Answers to {@code mapreduce.framework.name=memloop}. Hadoop finds it as a service. */
public final class MemLoopProvider extends ClientProtocolProvider {
  @Override
  public ClientProtocol create(Configuration conf) {
    boolean chosen = Settings.FRAMEWORK.equals(conf.getTrimmed(MRConfig.FRAMEWORK_NAME));
    return chosen ? MemLoopRunner.of(conf) : null;
  }

  @Override
  public ClientProtocol create(InetSocketAddress address, Configuration conf) {
    return create(conf);
  }

  @Override
  public void close(ClientProtocol protocol) throws IOException {
    ((MemLoopRunner) protocol).close();
  }
}
