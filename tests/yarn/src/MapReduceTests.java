package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.Setup.PLUGIN;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.client.api.YarnClient;

/** A whole application, with Hadoop's own ApplicationMaster, shuffle and log collection. */
final class MapReduceTests {
  private static final Path HOME = Paths.get("/var/opt/home/alice");

  private MapReduceTests() {}

  @Scenario(PLUGIN)
  static void wordCountRunsAsItsSubmitterAndLeavesOnlyItsLogs(Cluster cluster) throws Exception {
    Path input = Lab.directory(HOME.resolve("input"), "alice", "700");
    Lab.write(input.resolve("first"), "warp weft warp\nloom\n");
    Lab.write(input.resolve("second"), "weft warp shuttle\n");
    ApplicationId id = countWords(cluster.client(), input, HOME.resolve("output"));

    Path counts = HOME.resolve("output/part-r-00000");
    Expect.equal("counts", "loom\t1\nshuttle\t1\nwarp\t3\nweft\t2\n", Lab.read(counts));
    Expect.equal("their owner", "alice", Files.getOwner(counts).getName());
    Expect.eventually("the application's directories are gone", () -> !anyDirectoryOf(id));
    Expect.equal("mappers in the collected logs", 2,
        collectedLogs(id).split("mapped by alice\n", -1).length - 1);
  }

  private static ApplicationId countWords(YarnClient client, Path input, Path output)
      throws Exception {
    Lab.run(Lab.java("alice", Lab.HADOOP_CLASSPATH + ":" + Lab.TESTS_JAR,
        WordCount.class.getName(), input.toString(), output.toString()));
    ApplicationId id =
        client.getApplications(Collections.singleton("MAPREDUCE")).get(0).getApplicationId();
    Expect.eventually("the word count ends", () ->
        client.getApplicationReport(id).getFinalApplicationStatus()
            != FinalApplicationStatus.UNDEFINED);
    ApplicationReport report = client.getApplicationReport(id);
    Expect.equal("the outcome (" + report.getDiagnostics() + ")", FinalApplicationStatus.SUCCEEDED,
        report.getFinalApplicationStatus());
    return id;
  }

  private static boolean anyDirectoryOf(ApplicationId id) {
    Stream<Path> parents = Stream.concat(Settings.LOG_DIRS.stream(), Settings.LOCAL_DIRS.stream()
        .flatMap(dir -> Stream.of("nmPrivate", "usercache/alice/appcache").map(dir::resolve)));
    return parents.anyMatch(parent -> Files.exists(parent.resolve(id.toString())));
  }

  /** The NodeManager packs a node's logs into one file, uncompressed, and renames it when done. */
  private static String collectedLogs(ApplicationId id) throws Exception {
    Callable<Optional<Path>> find = () -> {
      try (Stream<Path> files = Files.walk(Settings.COLLECTED_LOGS)) {
        return files.filter(file -> file.endsWith(id + "/localhost_8041")).findFirst();
      }
    };
    Expect.eventually("the logs are collected", () -> find.call().isPresent());
    return Lab.read(find.call().get());
  }
}
