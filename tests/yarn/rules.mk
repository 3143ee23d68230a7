# The yarn tier. A cluster is VERSION/SETUP: a Hadoop release, and a constant of Setup.java.

YARN_BUILD := $(BUILD)/yarn
YARN_SOURCES := $(wildcard tests/yarn/src/*.java)
YARN_HOST_SETUPS := plugin stock standard kerberos
YARN_CLUSTERS ?= $(addprefix 3.4.3/,$(YARN_HOST_SETUPS) queues) 3.5.0/two_nodes
YARN_SOAK_CLUSTERS ?= $(addprefix 3.3.6/,$(YARN_HOST_SETUPS) two_nodes queues) $(addprefix 3.4.3/,restarts async fair movable secure vm_reboot vm_shaped) \
  $(addprefix 3.5.0/,$(YARN_HOST_SETUPS) soak vm docker queues restarts async vm_queues vm_runtimes)
# The Spark that is run on each Hadoop release.
spark_for = $(if $(filter 3.5.%,$1),4.0.1,3.5.7)
SPARK_SETUPS := queues restarts async fair movable secure vm_reboot killing pausing

yarn_releases = $(sort $(foreach cluster,$1,$(YARN_BUILD)/hadoop-$(dir $(cluster))fetched))
yarn_inputs = stage $(YARN_BUILD)/yarn-tests.jar $(YARN_BUILD)/jre/release $(call yarn_releases,$1) \
  $(sort $(foreach cluster,$(filter $(addprefix %/,$(SPARK_SETUPS)),$1),$(YARN_BUILD)/spark-for-$(dir $(cluster))RELEASE))

.PHONY: test-yarn demo-spark compare-spark

test-yarn: $(call yarn_inputs,$(YARN_CLUSTERS))
	tests/yarn/run $(STAGE) $(YARN_BUILD) '$(T)' $(YARN_CLUSTERS)

# $(call soak_part,RELEASE)
define soak_part
SOAK_PARTS += soak-hadoop-$1
soak-hadoop-$1: $(call yarn_inputs,$(filter $1/%,$(YARN_SOAK_CLUSTERS)))
	tests/yarn/run $(STAGE) $(YARN_BUILD) '$(T)' $(filter $1/%,$(YARN_SOAK_CLUSTERS))
endef
$(foreach release,3.3.6 3.4.3 3.5.0,$(eval $(call soak_part,$(release))))

SOAK_PARTS += test-guide
GUIDE_OPT := $(YARN_BUILD)/opt
test-guide: $(addprefix $(STAGE)/,$(PROGRAMS) tests/tsc-khz) $(GUIDE_OPT)/made
	$(MAKE) deb
	tests/vm/run --systemd --bare --reboots --memory 6144 --timeout 3600 $(addprefix --add ,tests/yarn/guide tests/packaging/support.sh $(GUIDE_OPT) $(BUILD)/deb) \
	  --peer 'unshare --mount-proc --uts --pid --kill-child tests/yarn/guide/master $(GUIDE_OPT) $(BUILD)/deb $(BUILD)/plugin/bobbin-yarn.jar' \
	  $(STAGE) tests/yarn/guide/node $(GUIDE_OPT)

# The /opt of both of its hosts. Spark wants the same release of Python on each.
$(GUIDE_OPT)/made: $(addprefix $(YARN_BUILD)/,jre/release hadoop-3.4.3/fetched spark-for-3.4.3/RELEASE)
	$(AS_OWNER) sh -ec 'cd $(YARN_BUILD); rm -rf opt; mkdir -p opt/hadoop/share/hadoop/yarn/lib opt/python/bin opt/python/lib; \
	  cp -al jre opt; cp -al spark-for-3.4.3 opt/spark; cp -al hadoop-3.4.3/*.jar opt/hadoop/share/hadoop/yarn; \
	  cp /usr/bin/python3 opt/python/bin; cp -R /usr/lib/$$(readlink /usr/bin/python3) opt/python/lib; chmod -R go=rX opt; touch opt/made'

demo-spark: URGENT := short
demo-spark:
	@tools/install-packages packages.txt plugin/packages.txt tests/yarn/packages.txt
	@$(MAKE) compare-spark URGENT='$(URGENT)'

compare-spark: $(addprefix $(STAGE)/,$(PROGRAMS) share/bobbin/bobbin-yarn.jar) \
  $(addprefix $(YARN_BUILD)/,yarn-tests.jar hadoop-3.4.3/fetched spark-for-3.4.3/RELEASE)
	@tests/yarn/compare $(STAGE) $(YARN_BUILD) 3.4.3 $(URGENT)

# The package pyspark holds all of Spark, with its YARN jars.
$(YARN_BUILD)/spark-for-%/RELEASE:
	$(AS_OWNER) rm -rf $(@D) $(@D).pip
	$(AS_OWNER) /usr/bin/python3 -m venv $(@D).pip
	$(AS_OWNER) $(@D).pip/bin/pip install --quiet --no-deps --no-compile --no-cache-dir --use-pep517 \
	  --target $(@D).pip/got pyspark==$(call spark_for,$*)
	$(AS_OWNER) sh -c 'mv $(@D).pip/got/pyspark $(@D) && rm -rf $(@D).pip && chmod -R go=rX $(@D) && touch $@'

$(YARN_BUILD)/hadoop-%/fetched: tests/yarn/pom.xml
	$(AS_OWNER) rm -rf $(@D)
	$(AS_OWNER) $(MVN) -f $< -Dhadoop.version=$* dependency:copy-dependencies -DincludeScope=runtime \
	  -DoutputDirectory=$(abspath $(@D))
	$(AS_OWNER) touch $@

$(YARN_BUILD)/yarn-tests.jar: $(YARN_SOURCES) $(YARN_BUILD)/hadoop-3.4.3/fetched $(BUILD)/plugin/bobbin-yarn.jar
	$(AS_OWNER) rm -rf $(@D)/classes
	$(AS_OWNER) javac --release 8 -encoding UTF-8 -proc:none -Xlint:all,-path,-options -Werror \
	  -cp '$(BUILD)/plugin/bobbin-yarn.jar:$(@D)/hadoop-3.4.3/*' -d $(@D)/classes $(YARN_SOURCES)
	$(AS_OWNER) jar cf $@ -C $(@D)/classes .

# The test VM has no Java, and a distribution's own runtime is spread over /usr and /etc.
$(YARN_BUILD)/jre/release:
	$(AS_OWNER) rm -rf $(@D)
	$(AS_OWNER) jlink --no-header-files --no-man-pages --output $(@D) \
	  --add-modules java.se,jdk.management,jdk.naming.dns,jdk.security.auth,jdk.unsupported
	$(AS_OWNER) $(@D)/bin/java -Xshare:dump >/dev/null
