package io.bobbin.yarn;

import java.lang.reflect.Field;

/** Reads the few fields of Hadoop's that it offers no way to reach. */
final class Internals {
  private Internals() {}

  static Object field(Class<?> type, String name, Object owner)
      throws ReflectiveOperationException {
    Field field = type.getDeclaredField(name);
    field.setAccessible(true);
    return field.get(owner);
  }
}
