package io.memloop.hadoop.loop;

public final class LoopRefusedException extends java.io.IOException {
  private LoopRefusedException() {}
}
