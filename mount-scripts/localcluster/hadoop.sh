#!/usr/bin/env bash
# The `hadoop`, `hdfs`, `yarn` and `mapred` commands of the local cluster, chosen by the name that
# this file has. Maven Central has Hadoop's jars, but not its scripts.
set -euo pipefail

tool=$(basename "$0")
# shellcheck source=/dev/null
source "$(dirname "$0")/../hadoop-env.sh"

if [[ ${1:-} == --config ]]; then
  export HADOOP_CONF_DIR=${2:?--config needs a directory}
  shift 2
fi
if (($# == 0)); then
  echo "Usage: $tool [--config DIR] SUBCOMMAND|CLASSNAME [ARG...]" >&2
  exit 2
fi
classpath=${cluster_jars:?}:${HADOOP_CONF_DIR:-$cluster_conf}${HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}

subcommand=$1
shift
case $tool:$subcommand in
  *:classpath) echo "$classpath" && exit ;;
  *:version) class=org.apache.hadoop.util.VersionInfo ;;
  hadoop:fs | hadoop:dfs | hdfs:dfs) class=org.apache.hadoop.fs.FsShell ;;
  hadoop:jar | yarn:jar) class=org.apache.hadoop.util.RunJar ;;
  hadoop:job | mapred:job) class=org.apache.hadoop.mapred.JobClient ;;
  hadoop:conftest) class=org.apache.hadoop.util.ConfTest ;;
  hadoop:dfsadmin | hdfs:dfsadmin) class=org.apache.hadoop.hdfs.tools.DFSAdmin ;;
  hadoop:fsck | hdfs:fsck) class=org.apache.hadoop.hdfs.tools.DFSck ;;
  hdfs:getconf) class=org.apache.hadoop.hdfs.tools.GetConf ;;
  hdfs:haadmin) class=org.apache.hadoop.hdfs.tools.DFSHAAdmin ;;
  hdfs:crypto) class=org.apache.hadoop.hdfs.tools.CryptoAdmin ;;
  hdfs:ec) class=org.apache.hadoop.hdfs.tools.ECAdmin ;;
  mapred:streaming) class=org.apache.hadoop.streaming.HadoopStreaming ;;
  yarn:application | yarn:applicationattempt | yarn:container)
    class=org.apache.hadoop.yarn.client.cli.ApplicationCLI
    set -- "$subcommand" "$@"
    ;;
  yarn:node) class=org.apache.hadoop.yarn.client.cli.NodeCLI ;;
  *:*.* | *:[[:upper:]]*) class=$subcommand ;;
  *)
    echo "$tool: '$subcommand' is neither a subcommand of the local cluster nor a class" >&2
    exit 2
    ;;
esac

read -ra options <<<"${cluster_java_options:?} ${HADOOP_OPTS:-} ${HADOOP_CLIENT_OPTS:-}"
exec java "${options[@]}" -cp "$classpath" "$class" "$@"
