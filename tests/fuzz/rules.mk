# The fuzzers: libFuzzer, under AddressSanitizer and UBSan. `test-fuzz` is a short seeded run, and `fuzz` a long one.

FUZZ_CXX ?= clang++
FUZZ_SECONDS ?= 600
FUZZ := $(BUILD)/fuzz

# Each NAME is tests/fuzz/NAME_*.cpp.
FUZZER_NAMES := $(patsubst tests/fuzz/%_fuzzer.cpp,%,$(wildcard tests/fuzz/*_fuzzer.cpp))
FUZZERS := $(foreach name,$(FUZZER_NAMES),$(if $(findstring $(or $(T),$(name)),$(name)),$(FUZZ)/$(name)-fuzzer))

# The parsers, and what they call. A fuzzer takes what it needs from their archive.
FUZZED_SOURCES := $(addprefix tests/fuzz/,fuzz.cpp jail.cpp mock_daemon.cpp specs.cpp) \
  $(filter-out %/process.cpp %/terminal.cpp %/mount_table.cpp,$(COMMON_SOURCES)) \
  checkpoint/key.cpp checkpoint/seal.cpp helper/docker/policy.cpp helper/module/allow_list.cpp \
    $(addprefix executor/,admin/config_edit.cpp admin/seccomp_profile.cpp hadoop/site.cpp archives/digest.cpp job/status_file.cpp settings/settings.cpp worker/unpack.cpp) \
  $(addprefix executor/api/,address.cpp peer_list.cpp varlink.cpp) \
  $(addprefix executor/,json/units.cpp json/value.cpp tasks/image.cpp tasks/source.cpp) \
  $(addprefix executor/daemon/,moves/machine.cpp moves/launch_context.cpp services/family.cpp services/journal.cpp) \
  $(addprefix executor/daemon/plans/,admission.cpp service_spec.cpp versions.cpp) \
  $(addprefix executor/frontend/,command_file.cpp description.cpp forms.cpp layout.cpp runc_file.cpp service.cpp traffic_file.cpp) \
  $(addprefix executor/localizer/,archive_reader.cpp decompressor.cpp image_scan.cpp layout.cpp oci.cpp pulse.cpp unpack.cpp) \
  $(addprefix executor/,mover/file.cpp mover/network.cpp mover/streams.cpp peers/link.cpp peers/protocol.cpp) \
  $(addprefix executor/files/,local_source.cpp tree.cpp)

# A short run's cost is nearly all in compiling, so these make as little code as they can.
FUZZ_OPTIMIZE ?= -O0
FUZZ_IGNORED := tests/fuzz/libraries.ignore
FUZZ_SANITIZE := -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_COMPILE = $(FUZZ_CXX) $(SOURCE_FLAGS) $(FUZZ_SANITIZE) $(FUZZ_OPTIMIZE) -w -gline-tables-only -fno-pie \
  -D_GLIBCXX_ASSERTIONS -ffunction-sections -MMD -MP \
  -fsanitize-ignorelist=$(FUZZ_IGNORED) -fsanitize-coverage-ignorelist=$(FUZZ_IGNORED) \
  -fsanitize-address-outline-instrumentation -fsanitize-address-use-after-return=never
FUZZ_HEADER := $(FUZZ)/precompiled.pch
fuzz_objects = $(patsubst %.cpp,$(FUZZ)/%.o,$(1))

$(FUZZ_HEADER): tests/fuzz/precompiled.h $(FUZZ_IGNORED)
	$(call quiet,CXX) $(FUZZ_COMPILE) -fpch-instantiate-templates -x c++-header -o $@ $<

$(FUZZ)/%.o: %.cpp $(FUZZ_HEADER)
	$(call quiet,CXX) $(FUZZ_COMPILE) -include-pch $(FUZZ_HEADER) -c -o $@ $<

$(FUZZ)/libfuzzed.a: $(call fuzz_objects,$(FUZZED_SOURCES))
	$(call quiet,AR) sh -c 'rm -f $@ && $(AR) qcsT $@ $^'

$(foreach name,$(FUZZER_NAMES),$(eval $(FUZZ)/$(name)-fuzzer: $(call fuzz_objects,$(wildcard tests/fuzz/$(name)_*.cpp))))

# With vm.mmap_rnd_bits=32, the kernel may load a PIE where clang 14's AddressSanitizer keeps its heap.
# start-stop-gc lets the linker drop an unused function despite its counters, and with it all that it calls.
$(FUZZ)/%-fuzzer: $(BUILD)/stage.paths.o $(FUZZ)/libfuzzed.a
	$(call quiet,LINK) $(FUZZ_CXX) $(FUZZ_SANITIZE) -no-pie -Wl,--gc-sections,-z,start-stop-gc,--as-needed -o $@ \
	  $(filter %.o,$^) $(filter %.a,$^) $(shell pkg-config --libs libarchive libcrypto libseccomp libzstd pugixml zlib)

.PHONY: fuzz test-fuzz

test-fuzz: $(FUZZERS)
	@tests/fuzz/run --short $^

fuzz: $(FUZZERS)
	@$(AS_OWNER) tests/fuzz/run --seconds $(FUZZ_SECONDS) $^
