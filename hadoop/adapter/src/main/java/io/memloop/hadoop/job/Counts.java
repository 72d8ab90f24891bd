package io.memloop.hadoop.job;

import io.memloop.hadoop.codec.Json;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.CounterGroup;
import org.apache.hadoop.mapreduce.Counters;

/** Sums of counters, by group and name, that can be stored. */
public final class Counts {
  /** Receives one count. */
  public interface Visitor {
    void visit(String group, String name, long value);
  }

  private final Map<String, Map<String, Long>> groups = new TreeMap<>();

  public void add(String group, String name, long value) {
    groups.computeIfAbsent(group, absent -> new TreeMap<>()).merge(name, value, Long::sum);
  }

  public Counts add(Counters counters) {
    for (CounterGroup group : counters) {
      for (Counter counter : group) {
        add(group.getName(), counter.getName(), counter.getValue());
      }
    }
    return this;
  }

  public Counts add(Counts others) {
    others.forEach(this::add);
    return this;
  }

  public Counts add(List<Json> stored) {
    stored.forEach(count -> add(count.text("group"), count.text("name"), count.number("value")));
    return this;
  }

  public boolean isEmpty() {
    return groups.isEmpty();
  }

  public boolean has(String group, String name) {
    return groups.containsKey(group) && groups.get(group).containsKey(name);
  }

  public long get(String group, String name) {
    return has(group, name) ? groups.get(group).get(name) : 0;
  }

  public long get(Enum<?> counter) {
    return get(counter.getDeclaringClass().getName(), counter.name());
  }

  public void forEach(Visitor visitor) {
    groups.forEach(
        (group, counts) -> counts.forEach((name, value) -> visitor.visit(group, name, value)));
  }

  public List<Json> toJson() {
    List<Json> stored = new ArrayList<>();
    forEach(
        (group, name, value) -> stored.add(Json.of("group", group, "name", name, "value", value)));
    return stored;
  }
}
