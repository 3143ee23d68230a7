# The VM tier: the system tests under pure cgroup v2 and with SELinux enforcing, and the tests that need a kernel of their own.

# The lab's tests start sandboxes from inside one, where the checkout is out of reach.
STAGED += $(addprefix $(STAGE)/tests/lab/,sandbox two-nodes on-node)

$(STAGE)/tests/lab/%: tests/lab/%
	@$(AS_OWNER) install -D $< $@

DOCKER_SCRIPTS := $(addprefix $(STAGE)/tests/,start-docker make-image make-layout make-squashfs)
STAGED += $(DOCKER_SCRIPTS) $(if $(filter x86_64-%,$(shell $(CXX) -dumpmachine 2>/dev/null)),$(STAGE)/tests/tsc-khz)

$(STAGE)/tests/tsc-khz: $(BUILD)/obj/tests/vm/tsc_khz.o
	$(call quiet,LINK) $(LINK) -o $@ $^

$(DOCKER_SCRIPTS): $(STAGE)/tests/%: tests/vm/%
	@$(AS_OWNER) install -D $< $@

# Static, so that it runs in a movable container on any node.
STAGED += $(STAGE)/tests/verifier
$(STAGE)/tests/verifier: $(BUILD)/obj/tests/system/jobs/verifier.o
	$(call quiet,LINK) $(LINK) $(WITH_THREADS) -static -o $@ $^

VM_JOBS := $(addprefix $(STAGE)/tests/,redis-count pool.py talk.py)
STAGED += $(VM_JOBS) $(STAGE)/tests/JvmTalk.class
$(VM_JOBS): $(STAGE)/tests/%: tests/vm/jobs/%
	@$(AS_OWNER) install -D $< $@

.PHONY: test-vm test-reboot vm-shell

test-vm: stage
	tests/vm/run --selinux --timeout 1800 $(STAGE) /var/opt/bobbin/tests/system-tests $(if $(T),'$(T)',--sample)

SOAK_PARTS += soak-systemd soak-selinux soak-v2 soak-module soak-vm test-reboot
soak-systemd: stage
	tests/vm/run --systemd --timeout 1800 $(STAGE) $(SYSTEM_TESTS) docker_run.
	tests/vm/run --timeout 600 $(STAGE) $(SYSTEM_TESTS) --soak from_sssd
soak-selinux: stage
	tests/vm/run --selinux --timeout 3600 $(STAGE) $(SYSTEM_TESTS) $(T)
soak-v2: stage
	CI= tests/vm/run --timeout 3600 $(STAGE) $(SYSTEM_TESTS) $(T)
soak-module: stage
	tests/vm/run --selinux --timeout 1800 $(addprefix --add ,Makefile selinux tools tests/vm) $(STAGE) tests/vm/install-module $(STAGE)
soak-vm: stage
	CI= tests/vm/run --selinux --memory 3072 --timeout 7200 $(STAGE) $(SYSTEM_TESTS) --soak $(T)

SOAK_PARTS += soak-containerd
soak-containerd: stage
	tests/vm/run --timeout 1800 $(STAGE) sh -c 'touch /run/use-containerd && $(SYSTEM_TESTS) docker_layers. && $(SYSTEM_TESTS) --soak docker_layers. docker_registry.'

test-reboot: all $(VM_JOBS) $(addprefix $(STAGE)/tests/,JvmTalk.class tsc-khz)
	$(AS_OWNER) $(MAKE) install MAVEN= DESTDIR=$(BUILD)/tree
	tests/vm/run --systemd --bare --reboots --peer 'tests/vm/jobs/talk.py 7000' --timeout 1800 \
	  $(addprefix --add ,tests/vm/reboot tests/packaging/support.sh $(BUILD)/tree) $(STAGE) tests/vm/reboot $(BUILD)/tree $(STAGE)/tests

vm-shell: stage
	tests/vm/run --terminal $(STAGE) bash
