package io.memloop.hadoop;

public interface RecordDistance {
  public abstract double between(java.lang.String p0, java.lang.String p1, java.lang.String p2);
}
