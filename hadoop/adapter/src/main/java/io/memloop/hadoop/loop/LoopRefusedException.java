package io.memloop.hadoop.loop;

import java.io.IOException;

/** The loop is declared wrongly, or its files are not as it needs them. Nothing was changed. */
public final class LoopRefusedException extends IOException {
  private static final long serialVersionUID = 1;

  LoopRefusedException(String why) {
    super(why);
  }
}
