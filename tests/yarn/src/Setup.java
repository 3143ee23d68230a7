package io.bobbin.yarn.tests;

/** The ways in which a node is configured. Each costs one start of a cluster. */
enum Setup {
  /** The plug-in, with the NodeManager's cgroups. */
  PLUGIN,
  /** Hadoop's own LinuxContainerExecutor class and no cgroups: only the executor's path is set. */
  STOCK,
  /** The plug-in and standard isolation, with no cgroups of the NodeManager's. */
  STANDARD,
  /** The plug-in on a secure cluster. */
  KERBEROS,
  /** The plug-in, with no cgroups of the NodeManager's. The test adds a second node. */
  TWO_NODES,
  /** As PLUGIN, in the VM, which has cgroup v2 alone. */
  VM,
  /** As VM, with a Docker engine. */
  DOCKER,
  /** As VM, under systemd, with Docker's systemd driver and Hadoop's runc runtime. */
  VM_RUNTIMES,
  /** As PLUGIN, in a VM with cgroup v1, with the NodeManager's traffic control. */
  VM_SHAPED,
  /** As PLUGIN, for tests that take long. */
  SOAK,
  /** The plug-in at both ends: two queues that preempt, and a ResourceManager with a standby. */
  QUEUES,
  /** As QUEUES, for tests that take long. */
  RESTARTS,
  /** As QUEUES, with asynchronous scheduling. The tests add a second node. */
  ASYNC,
  /** As QUEUES, with the FairScheduler. */
  FAIR,
  /** As QUEUES, with every container movable. */
  MOVABLE,
  /** As QUEUES, with Kerberos and HDFS, and no standby. */
  SECURE,
  /** As QUEUES, in the VM, with the NodeManager's cgroups and no standby. */
  VM_QUEUES,
  /** As MOVABLE, in the VM, with checkpoints and no standby. */
  VM_REBOOT,
  /** Two queues, with Hadoop's own heartbeats and waits. Hadoop kills... */
  KILLING,
  /** ...and Bobbin pauses. */
  PAUSING;

  boolean hasQueues() {
    return compareTo(QUEUES) >= 0;
  }

  boolean hasStandby() {
    return hasQueues() && compareTo(SECURE) < 0;
  }

  boolean hasKerberos() {
    return this == KERBEROS || this == SECURE;
  }

  boolean hasHadoopsWaits() {
    return this == KILLING || this == PAUSING;
  }

  boolean hasPlugin() {
    return this != STOCK && this != KILLING;
  }

  boolean hasCgroups() {
    return this == PLUGIN || this == VM || this == DOCKER || this == SOAK || this == VM_QUEUES
        || this == VM_RUNTIMES || this == VM_SHAPED;
  }
}
