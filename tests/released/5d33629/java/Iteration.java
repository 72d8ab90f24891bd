package io.memloop.hadoop.loop;

public final class Iteration {
  private Iteration() {}
  public int getNumber() { throw null; }
  public double getSeconds() { throw null; }
  public java.util.OptionalDouble getDistance() { throw null; }
  public long getCounter(java.lang.String p0, java.lang.String p1) { throw null; }
  public long getCounter(java.lang.Enum<?> p0) { throw null; }
  public java.lang.String toJson() { throw null; }
  public java.lang.String toString() { throw null; }
}
