package io.memloop.hadoop.reuse;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.memloop.hadoop.codec.Json;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReusedMapsTest {
  private final Configuration job = new Configuration(false);

  private static BitSet bits(int... numbers) {
    BitSet bits = new BitSet();
    Arrays.stream(numbers).forEach(bits::set);
    return bits;
  }

  private Fingerprint fingerprint(int maps, int... reused) throws IOException {
    job.setInt(MRJobConfig.NUM_MAPS, maps);
    return new Fingerprint(job, new Path("/staging"), "in", bits(reused), false);
  }

  private static List<String> differences(Fingerprint later, Json request) {
    return later.differences(request, new Relevance().add(Json.of()));
  }

  private static Json requestOf(Fingerprint earlier) {
    return Json.of("version", Manifest.VERSION, "fingerprint", earlier.parts());
  }

  @Test
  void theNumbersReachTheTasks() {
    assertNull(ReusedMaps.of(job));
    new ReusedMaps(new Path("/cache"), bits(0, 2, 3, 4, 70), false).addTo(job);
    assertArrayEquals(new int[] {0, 2, 3, 4, 70}, ReusedMaps.of(job).numbers());
    assertFalse(ReusedMaps.of(job).areLeftOut());
  }

  @Test
  void aClientThatRenumbersIsUnderstood() {
    job.set("memloop.loop.partitions", "/cache");
    assertTrue(ReusedMaps.of(job).areLeftOut());
    job.setInt("memloop.loop.maps.to.store", 2);
    assertTrue(ReusedMaps.of(job).stores);
    assertArrayEquals(new int[] {0, 1}, ReusedMaps.of(job).numbers());
  }

  @Test
  void otherNumbersAreAChangeUnlessIgnored() throws IOException {
    assertEquals(
        Arrays.asList("the setting mapreduce.job.maps", "the task numbers of its maps"),
        differences(fingerprint(2, 0), requestOf(fingerprint(3, 1))));
    job.set("memloop.reuse.ignore", "mapreduce.job.maps,mapreduce.task.partition");
    assertEquals(
        Collections.emptyList(), differences(fingerprint(2, 0), requestOf(fingerprint(3, 1))));
  }

  @Test
  void theOrderOfShippedFilesCounts(@TempDir File shipped) throws IOException {
    String a = File.createTempFile("first", "", shipped).toURI().toString();
    String b = File.createTempFile("second", "", shipped).toURI().toString();
    job.setStrings(MRJobConfig.CACHE_FILES, a, b);
    Json request = requestOf(fingerprint(1, 0));
    job.setStrings(MRJobConfig.CACHE_FILES, b, a);
    assertEquals(
        Collections.singletonList("the list of its shipped files"),
        differences(fingerprint(1, 0), request));
  }

  @Test
  void aSettingThatCannotBeExpandedCountsAsItIsWritten() throws IOException {
    job.set("a", "1");
    job.set("long", String.join(" ", Collections.nCopies(25, "${a}")));
    assertTrue(fingerprint(1, 0).parts().containsKey("the setting long"));
  }

  @Test
  void aVariableInAnImportedScriptIsAsked(@TempDir File directory) throws IOException {
    job.set("stream.map.streamprocessor", "python3+map.py");
    File library = new File(directory, "lib");
    assertTrue(library.mkdir());
    Files.write(new File(library, "helper.py").toPath(), Arrays.asList("env['mapred_job_name']"));
    assertEquals(
        Collections.singleton(MRJobConfig.JOB_NAME), Scripts.askedIn(job, directory.toPath()));
  }

  @Test
  void aCacheOfVersionOneAnswersOnlyForTheNumbersThatItsMapsHad() throws IOException {
    Fingerprint first = fingerprint(3, 0, 1);
    Json stored = Json.of("maps", 2, "fingerprint", Json.of("the input", "in"));
    assertEquals(Collections.emptyList(), differences(first, stored));
    Fingerprint later = fingerprint(3, 1, 2);
    assertEquals(
        Collections.singletonList("the task numbers of its maps"), differences(later, stored));
  }
}
