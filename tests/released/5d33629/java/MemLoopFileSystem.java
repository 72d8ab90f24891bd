package io.memloop.hadoop;

public final class MemLoopFileSystem extends org.apache.hadoop.hdfs.DistributedFileSystem {
  public MemLoopFileSystem() { throw null; }
  public void initialize(java.net.URI p0, org.apache.hadoop.conf.Configuration p1) throws java.io.IOException { throw null; }
  public org.apache.hadoop.fs.FSDataInputStream open(org.apache.hadoop.fs.Path p0, int p1) throws java.io.IOException { throw null; }
  public org.apache.hadoop.fs.FSDataInputStream open(org.apache.hadoop.fs.PathHandle p0, int p1) throws java.io.IOException { throw null; }
  public org.apache.hadoop.fs.FSDataOutputStream create(org.apache.hadoop.fs.Path p0, org.apache.hadoop.fs.permission.FsPermission p1, java.util.EnumSet<org.apache.hadoop.fs.CreateFlag> p2, int p3, short p4, long p5, org.apache.hadoop.util.Progressable p6, org.apache.hadoop.fs.Options.ChecksumOpt p7) throws java.io.IOException { throw null; }
  public org.apache.hadoop.hdfs.client.HdfsDataOutputStream create(org.apache.hadoop.fs.Path p0, org.apache.hadoop.fs.permission.FsPermission p1, boolean p2, int p3, short p4, long p5, org.apache.hadoop.util.Progressable p6, java.net.InetSocketAddress[] p7) throws java.io.IOException { throw null; }
  public org.apache.hadoop.fs.FSDataOutputStream createNonRecursive(org.apache.hadoop.fs.Path p0, org.apache.hadoop.fs.permission.FsPermission p1, java.util.EnumSet<org.apache.hadoop.fs.CreateFlag> p2, int p3, short p4, long p5, org.apache.hadoop.util.Progressable p6) throws java.io.IOException { throw null; }
  public org.apache.hadoop.fs.BlockLocation[] getFileBlockLocations(org.apache.hadoop.fs.Path p0, long p1, long p2) throws java.io.IOException { throw null; }
  protected org.apache.hadoop.fs.RemoteIterator<org.apache.hadoop.fs.LocatedFileStatus> listLocatedStatus(org.apache.hadoop.fs.Path p0, org.apache.hadoop.fs.PathFilter p1) throws java.io.IOException { throw null; }
}
