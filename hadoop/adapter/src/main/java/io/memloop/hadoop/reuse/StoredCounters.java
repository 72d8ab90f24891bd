package io.memloop.hadoop.reuse;

import io.memloop.hadoop.MemLoopCounter;
import io.memloop.hadoop.codec.Json;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.CounterGroup;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter;

/**
 * The counters that skipped maps are given, as a manifest holds them: a list of totals with their
 * names, and for each map its values by their place in that list. Version 1 has only the totals.
 */
final class StoredCounters {
  private final Counters sum = new Counters();
  private final List<Counters> maps;

  StoredCounters(List<Counters> maps) {
    this.maps = maps;
    maps.forEach(sum::incrAllCounters);
  }

  /** The counters that describe the data, and not the resources of one run. */
  private static boolean isReplayed(String group, String name) {
    if (group.equals(TaskCounter.class.getName())) {
      return name.matches(".*_RECORDS|MAP_OUTPUT_.*|SPLIT_RAW_BYTES");
    }
    return !group.equals(FileSystemCounter.class.getName())
        && !group.equals(FileInputFormatCounter.class.getName())
        && !group.equals(FileOutputFormatCounter.class.getName())
        && !group.equals(MemLoopCounter.class.getName());
  }

  /** By group and name. */
  private static Map<List<String>, Counter> replayed(Counters counters) {
    Map<List<String>, Counter> replayed = new LinkedHashMap<>();
    for (CounterGroup group : counters) {
      for (Counter counter : group) {
        if (isReplayed(group.getName(), counter.getName())) {
          replayed.put(Arrays.asList(group.getName(), counter.getName()), counter);
        }
      }
    }
    return replayed;
  }

  /** The last is the number of maps, which only a reducer that counts for them uses. */
  List<Json> totals() {
    List<Json> totals = new ArrayList<>();
    replayed(sum)
        .forEach(
            (key, counter) ->
                totals.add(
                    Json.of(
                        "group", key.get(0),
                        "name", key.get(1),
                        "value", counter.getValue(),
                        "group_label", sum.getGroup(key.get(0)).getDisplayName(),
                        "label", counter.getDisplayName())));
    totals.add(
        Json.of(
            "group", MemLoopCounter.class.getName(),
            "name", MemLoopCounter.MAPS_SKIPPED.name(),
            "value", maps.size()));
    return totals;
  }

  List<Json> values() {
    List<List<String>> keys = new ArrayList<>(replayed(sum).keySet());
    List<Json> values = new ArrayList<>();
    for (Counters map : maps) {
      Map<List<String>, Counter> own = replayed(map);
      Map<String, Long> byPlace = new LinkedHashMap<>();
      for (int place = 0; place < keys.size(); place++) {
        if (own.containsKey(keys.get(place))) {
          byPlace.put(Integer.toString(place), own.get(keys.get(place)).getValue());
        }
      }
      values.add(Json.of("values", byPlace).object("values"));
    }
    return values;
  }

  /** Without {@code values} for each of the {@code count} maps, the first has the totals. */
  static List<Counters> read(List<Json> totals, List<Json> values, int count) {
    boolean hasEach = values.size() == count;
    List<Counters> maps = new ArrayList<>();
    for (int map = 0; map < count; map++) {
      Counters counters = new Counters();
      for (int place = 0; place < totals.size(); place++) {
        Json total = totals.get(place);
        Json source = hasEach ? values.get(map) : map == 0 ? total : Json.of();
        String field = hasEach ? Integer.toString(place) : "value";
        if (source.has(field) && isReplayed(total.text("group"), total.text("name"))) {
          counterFor(total, counters).setValue(source.number(field));
        }
      }
      maps.add(counters);
    }
    return maps;
  }

  private static Counter counterFor(Json total, Counters counters) {
    CounterGroup group = counters.getGroup(total.text("group"));
    if (!total.has("label")) {
      return group.findCounter(total.text("name"));
    }
    group.setDisplayName(total.text("group_label"));
    return group.findCounter(total.text("name"), total.text("label"));
  }
}
