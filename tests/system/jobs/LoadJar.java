import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;

/** Waits for a jar to appear, and then loads a class from it. */
public final class LoadJar {
  private LoadJar() {}

  /** Takes the jar's path and the class's name. */
  public static void main(String[] arguments) throws Exception {
    Path jar = Path.of(arguments[0]);
    System.out.println("ready");
    while (!Files.exists(jar)) {
      Thread.sleep(10);
    }
    try (URLClassLoader loader = new URLClassLoader(new URL[] {jar.toUri().toURL()}, null)) {
      System.out.println("loaded " + loader.loadClass(arguments[1]).getName());
    }
  }
}
