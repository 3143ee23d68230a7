package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.Setup.STOCK;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.OutputStream;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/** Bobbin's own localizer, against a real NameNode and DataNode. */
final class HdfsTests {
  private static final Path FILE = new Path("/shared/a file");

  private HdfsTests() {}

  @Scenario(STOCK)
  static void webhdfsSourceIsReadAsItsUserAndNeverStale(Cluster cluster) throws Exception {
    Configuration conf = configuration();
    NameNode nameNode = startNameNode(conf);
    DataNode dataNode = DataNode.createDataNode(new String[0], conf);
    try (FileSystem hdfs = FileSystem.newInstance(conf)) {
      Expect.eventually("the DataNode has joined",
          () -> nameNode.getNamesystem().getNumLiveDataNodes() == 1);
      for (String version : new String[] {"one", "two"}) {
        try (OutputStream file = hdfs.create(FILE)) {
          file.write(version.getBytes(UTF_8));
        }
        hdfs.setOwner(FILE, "alice", "alice");
        hdfs.setPermission(FILE, new FsPermission("600"));
        Expect.equal("a first read", version, read("alice", FILE));
        Expect.equal("a cached read", version, read("alice", FILE));
      }
      Expect.contains("another user", "Permission denied: user=bob", read("bob", FILE));
      Expect.contains("a missing file", "FileNotFoundException", read("alice", new Path("/none")));
      Expect.contains("a directory", "not a file", read("alice", FILE.getParent()));
    } finally {
      dataNode.shutdown();
      nameNode.stop();
    }
  }

  static NameNode startNameNode(Configuration conf) throws Exception {
    DefaultMetricsSystem.setMiniClusterMode(true);
    // The jars on Maven Central lack the web pages, without which WebHDFS does not start.
    for (String pages : new String[] {"hdfs", "datanode", "static"}) {
      Files.createDirectories(Lab.CONF.resolve("webapps/" + pages));
    }
    NameNode.format(conf);
    return NameNode.createNameNode(new String[0], conf);
  }

  private static Configuration configuration() {
    Configuration conf = new HdfsConfiguration();
    conf.set("fs.defaultFS", "hdfs://localhost:8020");
    conf.set("hadoop.tmp.dir", Lab.ROOT.resolve("hdfs").toString());
    conf.setInt("dfs.replication", 1);
    conf.setLong("dfs.namenode.resource.du.reserved", 0);
    return conf;
  }

  /** The content, or Bobbin's message. */
  private static String read(String user, Path file) throws Exception {
    return Lab.run("sh", "-c", "bobbin run --user $0 --resource \"x=$1\" -- cat x || true", user,
        "webhdfs://localhost" + file);
  }
}
