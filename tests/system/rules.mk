# The system tier: black-box tests of an installed node. The VM tier runs the same program.

SYSTEM_TEST_SOURCES := tests/support/main.cpp \
  $(wildcard tests/system/harness/*.cpp tests/system/*_test.cpp tests/vm/*_test.cpp)
SYSTEM_TEST_SOURCES += $(wildcard tests/faults/*.cpp)
SYSTEM_TEST_OBJECTS := $(SYSTEM_TEST_SOURCES:%.cpp=$(BUILD)/obj/%.o)
$(eval $(call precompile,system,tests/system/harness/node.h,-O0,$(filter %_test.o,$(SYSTEM_TEST_OBJECTS))))
SYSTEM_TESTS := /var/opt/bobbin/tests/system-tests

STAGED += $(STAGE)/tests/system-tests $(STAGE)/tests/probe $(STAGE)/tests/JvmJob.class $(STAGE)/tests/LoadJar.class
STAGED += $(addprefix $(STAGE)/tests/,mpi-job mpich-job rogue-service example-service)

$(STAGE)/tests/system-tests: $(SYSTEM_TEST_OBJECTS) $(COMMON_LIB)
	@$(AS_OWNER) mkdir -p $(@D)
	$(AS_OWNER) $(CXX) -Wl,--gc-sections -o $@ $^ $(shell pkg-config --libs check fmt)

# Static, so that it runs in any mount table.
$(STAGE)/tests/probe: $(BUILD)/obj/tests/system/jobs/probe.o
	@$(AS_OWNER) mkdir -p $(@D)
	$(AS_OWNER) $(CXX) -static -o $@ $^

$(STAGE)/tests/mpi-job: tests/system/jobs/mpi_job.c
	@$(AS_OWNER) mkdir -p $(@D)
	$(AS_OWNER) mpicc.openmpi -O2 -Wall -Wextra -Werror -o $@ $<

# Not executable, or the VM would be given its libraries.
$(STAGE)/tests/mpich-job: tests/system/jobs/mpi_job.c
	@$(AS_OWNER) mkdir -p $(@D)
	$(AS_OWNER) sh -c 'mpicc.mpich -O2 -o $@ $< && chmod 644 $@'

$(STAGE)/tests/rogue-service: tests/system/jobs/rogue_service.py
	@$(AS_OWNER) install -D $< $@

$(STAGE)/tests/example-service: docs/example-service.py
	@$(AS_OWNER) install -D $< $@

# The tests run their examples.
STAGED += $(addprefix $(STAGE)/tests/manual/,README.md $(wildcard docs/*.md docs/*/*.md docs/bobbin-*) docs/example-service.py)
$(STAGE)/tests/manual/%: %
	@$(AS_OWNER) install -D -m 644 $< $@

$(STAGE)/tests/%.class: tests/system/jobs/%.java
	@$(AS_OWNER) mkdir -p $(@D)
	$(AS_OWNER) javac --release 11 -Xlint:all -Werror -d $(@D) $<

.PHONY: test-system
test-system: stage
	@tests/system/fetch-promtool
	tests/lab/sandbox $(STAGE) $(SYSTEM_TESTS) '$(T)'

SOAK_PARTS += soak-system soak-faults
soak-system: stage
	tests/lab/sandbox $(STAGE) $(SYSTEM_TESTS) --soak --except=injection_sweep. '$(T)'
soak-faults: stage
	tests/lab/sandbox $(STAGE) $(SYSTEM_TESTS) --soak 'injection_sweep.$(T)'
