package io.bobbin.yarn;

import java.util.HashSet;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.monitor.capacity.ProportionalCapacityPreemptionPolicy;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ResourceScheduler;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Hadoop's policy, but it passes over the containers that {@link BobbinCapacityScheduler} has
 * demoted: they have no room left to give. Named in
 * {@code yarn.resourcemanager.scheduler.monitor.policies}.
 */
public class BobbinPreemptionPolicy extends ProportionalCapacityPreemptionPolicy {
  private static final Logger LOG = LoggerFactory.getLogger(BobbinPreemptionPolicy.class);

  private Victims victims;
  private Set<ContainerId> passedOver;

  @Override
  public void init(Configuration conf, RMContext context, ResourceScheduler scheduler) {
    super.init(conf, context, scheduler);
    if (scheduler instanceof BobbinCapacityScheduler) {
      victims = ((BobbinCapacityScheduler) scheduler).shareVictims();
    } else {
      LOG.warn("Victims will be killed: {} is not {}", YarnConfiguration.RM_SCHEDULER,
          BobbinCapacityScheduler.class.getName());
    }
  }

  @Override
  public synchronized void editSchedule() {
    passedOver = null;
    super.editSchedule();
  }

  /** Hadoop asks for each container that it weighs, so the answer is kept for the round. */
  @Override
  public synchronized Set<ContainerId> getKillableContainers() {
    if (passedOver == null) {
      Set<ContainerId> killable = super.getKillableContainers();
      passedOver = killable == null ? new HashSet<>() : new HashSet<>(killable);
      if (victims != null) {
        passedOver.addAll(victims.ids());
      }
    }
    return passedOver;
  }
}
