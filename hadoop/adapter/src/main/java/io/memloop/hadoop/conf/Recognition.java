package io.memloop.hadoop.conf;

import org.apache.hadoop.conf.Configuration;

/** Whether the coordinator is told of a job, to recognise loops and to advise on reuse. */
public final class Recognition {
  private Recognition() {}

  /** The jobs of a declared loop stay out of it. */
  public static boolean appliesTo(Configuration job) {
    return Settings.isOn(job, Settings.RECOGNISE) && job.get(StepKeys.TAG) == null;
  }

  /** The coordinator's name for {@code job_T_N}. */
  public static String nameOf(String jobId) {
    return jobId.replaceFirst("^job_", "application_");
  }
}
