package io.memloop.hadoop.loop;

public final class Distance {
  private Distance() {}
  public static io.memloop.hadoop.loop.Distance sum() { throw null; }
  public static io.memloop.hadoop.loop.Distance max() { throw null; }
  public static io.memloop.hadoop.loop.Distance changed() { throw null; }
  public static io.memloop.hadoop.loop.Distance function(java.lang.Class<? extends io.memloop.hadoop.RecordDistance> p0) { throw null; }
  public static io.memloop.hadoop.loop.Distance counter(java.lang.String p0, java.lang.String p1) { throw null; }
  public static io.memloop.hadoop.loop.Distance counter(java.lang.Enum<?> p0) { throw null; }
  public static io.memloop.hadoop.loop.Distance command(java.lang.String... p0) { throw null; }
}
