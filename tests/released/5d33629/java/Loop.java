package io.memloop.hadoop.loop;

public final class Loop {
  public static final java.lang.String ITERATION = "{iteration}";
  public static final java.lang.String PREVIOUS = "{previous}";
  public Loop(org.apache.hadoop.conf.Configuration p0, java.lang.String p1) { throw null; }
  public io.memloop.hadoop.loop.Loop addJob(org.apache.hadoop.mapreduce.Job p0) { throw null; }
  public io.memloop.hadoop.loop.Loop addDep(org.apache.hadoop.mapreduce.Job p0, org.apache.hadoop.mapreduce.Job p1) { throw null; }
  public io.memloop.hadoop.loop.Loop addInvariant(org.apache.hadoop.fs.Path p0) { throw null; }
  public io.memloop.hadoop.loop.Loop reuseMapOutput(org.apache.hadoop.mapreduce.Job p0, org.apache.hadoop.fs.Path p1) { throw null; }
  public io.memloop.hadoop.loop.Loop keepOutputs(org.apache.hadoop.mapreduce.Job p0) { throw null; }
  public io.memloop.hadoop.loop.Loop setMaxIterations(int p0) { throw null; }
  public io.memloop.hadoop.loop.Loop stopWhen(org.apache.hadoop.mapreduce.Job p0, io.memloop.hadoop.loop.Distance p1, double p2) { throw null; }
  public io.memloop.hadoop.loop.Loop setResume(boolean p0) { throw null; }
  public io.memloop.hadoop.loop.Loop setListener(java.util.function.Consumer<io.memloop.hadoop.loop.Iteration> p0) { throw null; }
  public void dryRun() throws java.io.IOException { throw null; }
  public io.memloop.hadoop.loop.Loop.Result run() throws java.io.IOException, java.lang.InterruptedException { throw null; }
  public static final class Result {
    private Result() {}
    public int getIterations() { throw null; }
    public boolean isConverged() { throw null; }
  }
}
