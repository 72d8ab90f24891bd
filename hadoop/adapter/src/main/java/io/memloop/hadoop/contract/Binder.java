package io.memloop.hadoop.contract;

import io.memloop.hadoop.codec.Json;
import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Between {@link Messages} and JSON. Jackson would need annotations for the names, which do not
 * work where Hadoop has shaded it, and protobuf's own library would clash with Hadoop's and the
 * user's.
 */
public final class Binder {
  private Binder() {}

  /** {@code cachedOn} is {@code cached_on}. */
  static String nameOf(Field field) {
    StringBuilder name = new StringBuilder();
    for (char c : field.getName().toCharArray()) {
      name.append(Character.isUpperCase(c) ? "_" : "").append(Character.toLowerCase(c));
    }
    return name.toString();
  }

  public static Json toJson(Object message) {
    return Json.ofFields((Map<?, ?>) plain(message));
  }

  private static Object plain(Object value) {
    if (value instanceof String || value instanceof Number || value instanceof Boolean) {
      return value;
    } else if (value instanceof List) {
      List<Object> items = new ArrayList<>();
      ((List<?>) value).forEach(item -> items.add(plain(item)));
      return items;
    }
    Map<String, Object> fields = new LinkedHashMap<>();
    try {
      for (Field field : value.getClass().getFields()) {
        if (field.get(value) != null) {
          fields.put(nameOf(field), plain(field.get(value)));
        }
      }
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
    return fields;
  }

  /** Fields that {@code type} lacks are left out, since a later release may have added them. */
  public static <T> T fromJson(Json json, Class<T> type) throws IOException {
    try {
      return type.cast(typed(json.fields(), type));
    } catch (ReflectiveOperationException | ClassCastException | NullPointerException e) {
      throw new IOException("that is no " + type.getSimpleName() + ": " + e.getMessage(), e);
    }
  }

  private static Object typed(Object value, Type type) throws ReflectiveOperationException {
    if (type instanceof ParameterizedType) {
      List<Object> items = new ArrayList<>();
      for (Object item : (List<?>) value) {
        items.add(typed(item, ((ParameterizedType) type).getActualTypeArguments()[0]));
      }
      return items;
    } else if (type == String.class) {
      return String.class.cast(value);
    } else if (type == boolean.class || type == Boolean.class) {
      return Boolean.class.cast(value);
    } else if (type == int.class || type == Integer.class) {
      return ((Number) value).intValue();
    } else if (type == long.class) {
      return ((Number) value).longValue();
    } else if (type == double.class || type == Double.class) {
      return ((Number) value).doubleValue();
    }
    Object message = ((Class<?>) type).getConstructor().newInstance();
    for (Field field : message.getClass().getFields()) {
      Object given = ((Map<?, ?>) value).get(nameOf(field));
      if (given != null) {
        field.set(message, typed(given, field.getGenericType()));
      }
    }
    return message;
  }
}
