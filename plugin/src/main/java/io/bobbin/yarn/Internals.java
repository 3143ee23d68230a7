package io.bobbin.yarn;

import java.lang.reflect.Field;

/** The few fields of Hadoop's that it offers no way to reach. */
final class Internals {
  private Internals() {}

  static Object field(Class<?> type, String name, Object owner)
      throws ReflectiveOperationException {
    return open(type, name).get(owner);
  }

  static void set(Class<?> type, String name, Object owner, Object value) {
    try {
      open(type, name).set(owner, value);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  static Field open(Class<?> type, String name) throws NoSuchFieldException {
    Field field = type.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
