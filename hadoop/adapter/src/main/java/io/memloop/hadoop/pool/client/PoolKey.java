package io.memloop.hadoop.pool.client;

import io.memloop.hadoop.codec.Digest;
import io.memloop.hadoop.pool.PoolProtocol;
import java.io.IOException;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.security.token.TokenIdentifier;

/** What two jobs must have in common to share a pool. A pool has it as its YARN tag. */
final class PoolKey {
  /** The settings that shape an application, or its master's JVM. */
  private static final String SETTINGS =
      "^(memloop\\.pool\\..*|fs\\.defaultFS|hadoop\\.rpc\\.protection"
          + "|hadoop\\.security\\.(authentication|authorization)"
          + "|yarn\\.resourcemanager\\.(address|hostname|cluster-id)|yarn\\.application\\.classpath"
          + "|yarn\\.app\\.mapreduce\\.am\\.(resource\\..*|(admin-)?command-opts"
          + "|(admin\\.user\\.)?env(\\..*)?|log\\.level|staging-dir|job\\.client\\.port-range)"
          + "|mapreduce\\.application\\.(classpath|framework\\.path)"
          + "|mapreduce\\.job\\.(queuename|priority|acl-.*|(am\\.)?node-label-expression"
          + "|am\\.strict-locality|counters\\..*))$";

  private PoolKey() {}

  static String of(Configuration conf, Credentials credentials) throws IOException {
    Map<String, String> parts = new TreeMap<>(conf.getValByRegex(SETTINGS));
    parts.put("user", UserGroupInformation.getCurrentUser().getUserName());
    parts.put("protocol", Long.toString(PoolProtocol.versionID));
    for (Token<?> token : renewable(credentials).getAllTokens()) {
      TokenIdentifier identifier = token.decodeIdentifier();
      Object owner = identifier == null ? Digest.of(token.getIdentifier()) : identifier.getUser();
      String name =
          owner instanceof UserGroupInformation
              ? ((UserGroupInformation) owner).getUserName()
              : "" + owner;
      parts.put(token.getKind() + " " + token.getService(), name);
    }
    return "memloop-pool-" + Digest.of(parts.toString());
  }

  /** The tokens that the ResourceManager renews. A pool's stand in for those of its jobs. */
  static Credentials renewable(Credentials credentials) throws IOException {
    Credentials renewable = new Credentials();
    for (Map.Entry<Text, Token<? extends TokenIdentifier>> entry :
        credentials.getTokenMap().entrySet()) {
      if (entry.getValue().isManaged()) {
        renewable.addToken(entry.getKey(), entry.getValue());
      }
    }
    return renewable;
  }
}
