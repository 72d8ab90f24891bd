package io.memloop.hadoop.codec;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.util.JsonSerialization;

/**
 * A JSON object. It goes through Hadoop's own wrapper of Jackson, which is there whether or not
 * Hadoop's dependencies are shaded. A field that is absent reads as empty, zero or false.
 */
public final class Json {
  private static final JsonSerialization<Object> CODEC =
      new JsonSerialization<>(Object.class, false, false);

  private static final int BUFFER_BYTES = 8192;

  private final Map<?, ?> fields;

  private Json(Object value) {
    fields = value instanceof Map ? (Map<?, ?>) value : Collections.emptyMap();
  }

  /** An object of alternating names and values. */
  public static Json of(Object... namesAndValues) {
    Map<Object, Object> fields = new LinkedHashMap<>();
    for (int i = 0; i < namesAndValues.length; i += 2) {
      fields.put(namesAndValues[i], plain(namesAndValues[i + 1]));
    }
    return new Json(fields);
  }

  /** Its values must be maps, lists, strings, numbers or booleans. */
  public static Json ofFields(Map<?, ?> fields) {
    return new Json(fields);
  }

  public Map<?, ?> fields() {
    return fields;
  }

  /** A copy with one more field. */
  public Json with(String name, Object value) {
    Map<Object, Object> more = new LinkedHashMap<>(fields);
    more.put(name, plain(value));
    return new Json(more);
  }

  private static Object plain(Object value) {
    if (value instanceof Iterable) {
      List<Object> items = new ArrayList<>();
      ((Iterable<?>) value).forEach(item -> items.add(plain(item)));
      return items;
    }
    return value instanceof Json ? ((Json) value).fields : value;
  }

  public static Json parse(byte[] bytes) throws IOException {
    return new Json(CODEC.fromBytes(bytes));
  }

  /** The bytes come first, because the codec holds a lock that the stream itself may need. */
  public static Json read(InputStream in) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    IOUtils.copyBytes(in, bytes, BUFFER_BYTES, false);
    return parse(bytes.toByteArray());
  }

  public byte[] toBytes() throws IOException {
    return CODEC.toBytes(fields);
  }

  /** On one line. */
  @Override
  public String toString() {
    try {
      return new String(toBytes(), StandardCharsets.UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** With every other character escaped, so that it means the same in any locale. */
  public String toAscii() throws IOException {
    StringBuilder ascii = new StringBuilder();
    for (char c : new String(toBytes(), StandardCharsets.UTF_8).toCharArray()) {
      ascii.append(c < 0x80 ? String.valueOf(c) : String.format("\\u%04x", (int) c));
    }
    return ascii.toString();
  }

  public boolean has(String name) {
    return fields.get(name) != null;
  }

  public Json object(String name) {
    return new Json(fields.get(name));
  }

  public String text(String name) {
    return has(name) ? fields.get(name).toString() : "";
  }

  public long number(String name) {
    return has(name) ? Long.parseLong(text(name)) : 0;
  }

  public double decimal(String name) {
    return has(name) ? Double.parseDouble(text(name)) : 0;
  }

  public boolean flag(String name) {
    return Boolean.TRUE.equals(fields.get(name));
  }

  public List<Json> objects(String name) {
    List<Json> objects = new ArrayList<>();
    items(name).forEach(item -> objects.add(new Json(item)));
    return objects;
  }

  public List<String> texts(String name) {
    List<String> texts = new ArrayList<>();
    items(name).forEach(item -> texts.add(String.valueOf(item)));
    return texts;
  }

  /** Every field, as text. */
  public Map<String, String> toMap() {
    Map<String, String> map = new LinkedHashMap<>();
    fields.forEach((name, value) -> map.put(name.toString(), String.valueOf(value)));
    return map;
  }

  private List<?> items(String name) {
    return fields.get(name) instanceof List ? (List<?>) fields.get(name) : Collections.emptyList();
  }
}
