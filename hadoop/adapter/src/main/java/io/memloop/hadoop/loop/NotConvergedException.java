package io.memloop.hadoop.loop;

import java.io.IOException;

/** A loop that must converge has run all its iterations. It can be resumed with more. */
public final class NotConvergedException extends IOException {
  private static final long serialVersionUID = 1;

  NotConvergedException(String message) {
    super(message);
  }
}
