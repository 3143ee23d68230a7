package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.PauseTests.MOST_OF_THE_NODE;
import static io.bobbin.yarn.tests.PauseTests.finish;
import static io.bobbin.yarn.tests.Setup.VM_QUEUES;

import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;

/** A victim and an urgent job that together need more memory than the machine has. */
final class MemoryTests {
  private MemoryTests() {}

  @Scenario(VM_QUEUES)
  static void withoutSwapTheVictimIsReportedAsPreempted(Cluster cluster) throws Exception {
    long megabytes = overHalfOfWhatIsLeft();
    Job victim = hold(cluster.submit("alice", "low"), megabytes);
    Job urgent = hold(cluster.submit("bob", "high"), megabytes);
    Expect.contains("its diagnostics", "memory", victim.expectExit(ContainerExitStatus.PREEMPTED));
    victim.expectNoProcess();
    finish(urgent);
  }

  @Scenario(VM_QUEUES)
  static void withSwapBothFinishAndNothingElseSwaps(Cluster cluster) throws Exception {
    Lab.run("sh", "-c", "mke2fs -qF -t ext4 $BOBBIN_TEST_SWAP_DISK && mkdir /var/opt/disk"
        + " && mount $BOBBIN_TEST_SWAP_DISK /var/opt/disk"
        + " && echo swap.file=/var/opt/disk/swap >>" + Lab.PREFIX
        + "/etc/hadoop/container-executor.cfg");
    Lab.run("bobbin", "setup", "--swap", "3G");
    try {
      long megabytes = overHalfOfWhatIsLeft();
      Job victim = hold(cluster.submit("alice", "low"), megabytes);
      Job urgent = hold(cluster.submit("bob", "high"), megabytes);
      victim.expectPaused();
      List<Path> swapped = swapped();
      Expect.that("the victim is in swap", swapped.removeAll(victim.processes()));
      Expect.equal("other processes in swap", Collections.emptyList(), swapped);
      finish(urgent);
      finish(victim);
    } finally {
      cluster.killApplications();
      Lab.run("bobbin", "setup", "--no-swap");
    }
  }

  private static long overHalfOfWhatIsLeft() throws Exception {
    return Long.parseLong(Lab.run("awk", "/MemAvailable/ { print $2 }", "/proc/meminfo").trim())
        / 1024 * 13 / 20;
  }

  private static Job hold(App app, long megabytes) throws Exception {
    Job job = app.start(new JobSpec("python3 - $box <<'END'\nimport os, sys, time\n"
        + "data = b'x' * (" + megabytes + " << 20)\nopen(sys.argv[1] + '/full', 'w')\n"
        + "while not os.path.exists(sys.argv[1] + '/end'): time.sleep(0.2)\n"
        + "sys.exit(data[::4096].count(b'x') != len(data) // 4096)\nEND")
        .megabytes(MOST_OF_THE_NODE));
    job.receive("full");
    return job;
  }

  private static List<Path> swapped() throws Exception {
    return Arrays.stream(Lab.run("sh", "-c", "grep -slE '^VmSwap:\\s+[1-9]' /proc/[0-9]*/status; :")
        .split("\n")).filter(each -> !each.isEmpty()).map(each -> Paths.get(each).getParent())
        .collect(Collectors.toList());
  }
}
