package io.memloop.hadoop.reuse;

/** Says why a job must run without the reduce input cache. */
final class NotReusable extends Exception {
  private static final long serialVersionUID = 1;

  NotReusable(String why) {
    super(why);
  }
}
