package io.bobbin.yarn.tests;

import static java.util.stream.Collectors.toList;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/** {@code Main list|run VERSION/SETUP FILTER}: names or runs the tests of one cluster. */
public final class Main {
  private static final Class<?>[] SUITES = {
      LaunchTests.class, MapReduceTests.class, PauseTests.class, RecoveryTests.class,
      UpgradeTests.class, HdfsTests.class, DockerTests.class, RelocationTests.class,
      ServiceTests.class, QueueTests.class, FrameworkTests.class, MemoryTests.class,
      RebootTests.class, RuntimeTests.class, GuideTests.class, BusyManagerTests.class,
      AwkwardMomentTests.class, Comparison.class,
  };
  private static final String BEGINS = "A test begins";

  private Main() {}

  public static void main(String[] args) {
    Setup setup = Setup.valueOf(args[1].split("/")[1].toUpperCase(Locale.ROOT));
    Map<String, Method> tests = choose(args[1], setup, args[2]);
    if (args[0].equals("list")) {
      tests.keySet().forEach(System.out::println);
      return;
    }
    // The ResourceManager goes on without a thread that has died, and then only seems to be slow.
    Thread.setDefaultUncaughtExceptionHandler((thread, cause) ->
        new IllegalStateException(thread + " has died", cause).printStackTrace(System.out));
    boolean passed = runAll(setup, tests);
    // The sandbox ends the NodeManager; an orderly stop of the ResourceManager only costs time.
    Runtime.getRuntime().halt(passed ? 0 : 1);
  }

  private static Map<String, Method> choose(String cluster, Setup setup, String filter) {
    Map<String, Method> tests = new TreeMap<>();
    for (Class<?> suite : SUITES) {
      for (Method method : suite.getDeclaredMethods()) {
        Scenario scenario = method.getAnnotation(Scenario.class);
        String name = cluster + "/"
            + method.getName().replaceAll("([A-Z])", "_$1").toLowerCase(Locale.ROOT);
        if (scenario != null && Arrays.asList(scenario.value()).contains(setup)
            && name.contains(filter)) {
          tests.put(name, method);
        }
      }
    }
    return tests;
  }

  private static boolean runAll(Setup setup, Map<String, Method> tests) {
    try {
      Cluster cluster = new Cluster(setup);
      boolean passed = true;
      for (Map.Entry<String, Method> test : tests.entrySet()) {
        cluster.nodeManager().ensureRunning();
        passed &= run(cluster, test.getKey(), test.getValue());
      }
      return passed;
    } catch (Exception | AssertionError | LinkageError e) {
      System.out.println("FAIL the cluster cannot go on");
      explain(e);
      return false;
    }
  }

  private static boolean run(Cluster cluster, String name, Method test) throws Exception {
    long start = System.nanoTime();
    Throwable problem = null;
    System.err.println(BEGINS);
    try {
      test.invoke(null, cluster);
    } catch (InvocationTargetException e) {
      problem = e.getCause();
    }
    String verdict = problem == null ? "ok" : problem instanceof Skip ? "skip" : "FAIL";
    System.out.printf("%-4s %s (%.2f s)%n", verdict, name, (System.nanoTime() - start) / 1e9);
    if (problem instanceof Skip) {
      System.out.println("     " + problem.getMessage());
    } else if (problem != null) {
      explain(problem);
    }
    cluster.killApplications();
    return !verdict.equals("FAIL");
  }

  /** The node's files go with the sandbox, so the ends of its logs are shown here. */
  private static void explain(Throwable problem) {
    problem.printStackTrace(System.out);
    for (Path log : Arrays.asList(Lab.ROOT.resolve("resourcemanager.log"), NodeManager.LOG,
        Lab.DAEMON_LOG)) {
      System.out.println("---- " + log);
      List<String> lines = Files.exists(log) ? Lab.lines(log) : Collections.emptyList();
      lines = lines.stream().filter(line -> !line.startsWith("\tat ")).collect(toList());
      int mark = lines.lastIndexOf(Expect.GAVE_UP);
      int end = mark > lines.lastIndexOf(BEGINS) ? mark : lines.size();
      lines.subList(Math.max(0, end - 40), end)
          .forEach(line -> System.out.printf("     %.400s%n", line));
    }
  }
}
