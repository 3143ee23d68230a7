# The unit tier: tests that need no root. `test-sanitized` runs them under AddressSanitizer and UBSan.

UNIT_TEST_SOURCES := $(wildcard tests/unit/*.cpp)

# The sanitized tier builds common/, and the source of each header that a test includes. Add here what only those call.
UNIT_SOURCES := $(sort $(UNIT_TEST_SOURCES) tests/support/main.cpp $(COMMON_SOURCES) cgroups/cgroup.cpp helper/module/allow_list.cpp \
  executor/accounts/command.cpp executor/daemon/plans/versions.cpp executor/localizer/decompressor.cpp \
  executor/daemon/plans/service_spec.cpp  executor/json/units.cpp executor/frontend/service.cpp \
  executor/localizer/image_scan.cpp executor/localizer/oci.cpp executor/api/address.cpp executor/api/move.cpp executor/worker/pack.cpp executor/worker/unpack.cpp \
  executor/events/log.cpp executor/daemon/state/timeline.cpp executor/daemon/life/step.cpp \
  $(addprefix executor/daemon/life/,move.cpp pause_and_kill.cpp start_and_end.cpp upgrade.cpp) \
  $(wildcard $(shell sed -n 's/^.include "\(.*\)\.h"$$/\1.cpp/p' $(UNIT_TEST_SOURCES))))
UNIT_GENERATED := $(BUILD)/obj/interfaces.o $(BUILD)/stage.paths.o
UNIT_LIBS = $(CGROUP_LIBS) $(shell pkg-config --libs check sqlite3 libarchive libcurl libseccomp openssl pugixml zlib)

UNIT_TESTS := $(BUILD)/unit-tests
SANITIZED_TESTS := $(BUILD)/sanitized-tests
SANITIZE := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

UNIT_OBJECTS := $(call objects,$(filter tests/% helper/% executor/service/%,$(UNIT_SOURCES))) $(BUILD)/stage.paths.o
$(UNIT_TESTS): $(UNIT_OBJECTS) $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -o $@ $^ $(UNIT_LIBS)

$(BUILD)/sanitized/%.o: %.cpp
	$(call quiet,CXX) $(COMPILE) $(SANITIZE) -O0 -g1 $(PRECOMPILED) -c -o $@ $<

$(eval $(call precompile,unit,$(API_HEADERS),-O0,$(call objects,$(UNIT_TEST_SOURCES))))
$(eval $(call precompile,sanitized,$(API_HEADERS),$(SANITIZE) -O0 -g1, \
  $(patsubst %.cpp,$(BUILD)/sanitized/%.o,$(filter executor/% tests/unit/%,$(UNIT_SOURCES)))))

# With vm.mmap_rnd_bits=32, the kernel may load a PIE where g++ 12's AddressSanitizer keeps its heap.
$(SANITIZED_TESTS): $(UNIT_SOURCES:%.cpp=$(BUILD)/sanitized/%.o) $(UNIT_GENERATED)
	$(call quiet,LINK) $(LINK) $(SANITIZE) -no-pie -o $@ $^ $(UNIT_LIBS)

.PHONY: test-unit test-sanitized

test-unit: $(UNIT_TESTS)
	@$< '$(T)'

test-sanitized: $(SANITIZED_TESTS)
	@UBSAN_OPTIONS=print_stacktrace=1 $< '$(T)'
