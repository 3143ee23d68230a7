# make            build                  sudo make demo   build, and show a job being paused
# make install    PREFIX=/usr/local      sudo make test   every test; T=part-of-a-name chooses
# make uninstall  make deb               sudo make demo-spark   the same for real Spark, beside Hadoop's kill
# make format     make lint              sudo make bench  sudo make soak

VERSION := 0.1.0
PREFIX ?= /usr/local
CONF_DIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc/hadoop
STATE_DIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/var/lib/bobbin
# systemd looks for units beneath these two prefixes only.
UNIT := $(if $(filter /usr,$(PREFIX)),bobbin,$(if $(filter /usr/local,$(PREFIX)),bobbin-local))
BUILD := build
STAGE := $(BUILD)/stage

# ---- What is linked into each program ----

# Every source file of the setuid program.
HELPER_SOURCES := \
  helper/main.cpp helper/entry.cpp helper/context.cpp helper/users.cpp helper/privilege.cpp \
  helper/records.cpp helper/directories.cpp helper/inheritance.cpp helper/launch.cpp helper/mounts.cpp \
  helper/movable_root.cpp helper/seccomp.cpp helper/control.cpp helper/allocation.cpp helper/user_work.cpp \
  cgroups/cgroup.cpp cgroups/layout.cpp cgroups/parent.cpp cgroups/placement.cpp cgroups/limits.cpp \
  cgroups/delegation.cpp cgroups/reclaim.cpp cgroups/devices.cpp helper/devices.cpp helper/monitor.cpp \
  helper/audit.cpp helper/audit_files.cpp helper/rights.cpp helper/confinement.cpp helper/exec.cpp helper/first_process.cpp \
  helper/namespaces.cpp helper/unmount.cpp common/mount_table.cpp \
  helper/docker/engine.cpp helper/docker/policy.cpp helper/docker/pattern.cpp helper/docker/staging.cpp \
  helper/docker/launch.cpp helper/docker/commands.cpp \
  helper/checkpoint/criu.cpp helper/checkpoint/images.cpp helper/checkpoint/dump.cpp \
  helper/checkpoint/restore.cpp helper/checkpoint/stand_ins.cpp helper/checkpoint/held_files.cpp \
  helper/checkpoint/descriptors.cpp checkpoint/key.cpp checkpoint/seal.cpp \
  common/config.cpp common/directory.cpp common/fd.cpp common/ids.cpp common/labels.cpp common/process.cpp common/socket.cpp \
  common/text.cpp common/terminal.cpp common/trusted_path.cpp

# The other programs take what they need from two archives.
COMMON_SOURCES := $(wildcard common/*.cpp)
KERNEL_SOURCES := $(wildcard cgroups/*.cpp checkpoint/*.cpp)
# Each of these is compiled as one file, since most of the work is in the headers and templates that its files share.
# The slowest come first, so that no core is left waiting at the end.
SLOW_FOLDERS := $(addprefix executor/,cli daemon/methods admin/doctor daemon/moves admin frontend service)
FOLDERS := $(SLOW_FOLDERS) $(filter-out $(SLOW_FOLDERS) executor/daemon executor/monitor executor/unit, \
  $(patsubst %/,%,$(sort $(dir $(wildcard executor/*/*.cpp executor/*/*/*.cpp)))))
sources_in = $(filter-out %/main.cpp %/pmix_gate.cpp,$(sort $(wildcard $1/*.cpp)))
CGROUP_LIBS = $(shell pkg-config --libs mount)
PROGRAMS := bin/bobbin bin/bobbind bin/container-executor $(addprefix libexec/bobbin/bobbin-,helper admin init monitor worker localizer mover hook service unit)

# ---- Compiling ----

CXXFLAGS ?= -O2
WARNINGS := -Wall -Wextra -Wno-missing-field-initializers $(if $(CI),-Werror)
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -D_GLIBCXX_ASSERTIONS
FORTIFY := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
SOURCE_FLAGS = -std=c++20 -I. $(WARNINGS) $(shell pkg-config --cflags mount 2>/dev/null)
PMIX_FLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I pmix))
COMPILE = $(CXX) $(SOURCE_FLAGS) $(HARDENING) -ffunction-sections -fdata-sections -MMD -MP $(CPPFLAGS)
LINK = $(CXX) $(CXXFLAGS) -Wl,--gc-sections,--as-needed,-z,relro,-z,now $(LDFLAGS)

# Under sudo, whatever is written into the checkout is written as the checkout's owner.
OWNER := $(shell stat -c %u .)
ifeq ($(shell id -u),0)
ifneq ($(OWNER),0)
AS_OWNER := setpriv --reuid=$(OWNER) --regid=$(shell stat -c %g .) --clear-groups \
  env HOME=$(or $(shell getent passwd $(OWNER) | cut -d: -f6),/tmp)
endif
endif

ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS) $(shell ps -o args= -p $$PPID 2>/dev/null)),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all

objects = $(patsubst %.cpp,$(BUILD)/obj/%.o,$(1))
quiet = $(if $(V),,@echo '  $(1)' $@;) $(AS_OWNER) mkdir -p $(@D) && $(AS_OWNER)

$(BUILD)/obj/%.o: %.cpp
	$(call quiet,CXX) $(COMPILE) $(FORTIFY) $(CXXFLAGS) $(PRECOMPILED) -c -o $@ $<

$(BUILD)/folders/%.cpp: FORCE
	@$(AS_OWNER) tools/write-includes $@ $(call sources_in,$*)
$(BUILD)/folders/%.o: $(BUILD)/folders/%.cpp
	$(call quiet,CXX) $(COMPILE) $(FORTIFY) $(CXXFLAGS) $(PRECOMPILED) -c -o $@ $<

# $(call precompile,NAME,HEADERS,FLAGS,OBJECTS). The headers that many objects start with are read once.
# FLAGS are the objects' own. The helper's sources are read as they stand.
define precompile
$(BUILD)/precompiled/$1.h.gch:
	$$(call quiet,CXX) sh -c 'printf "#include \"%s\"\n" $2 >$$(basename $$@)'
	@$$(AS_OWNER) $$(COMPILE) $3 -o $$@ $$(basename $$@)
$4: $(BUILD)/precompiled/$1.h.gch
$4: PRECOMPILED = -include $(BUILD)/precompiled/$1.h
endef
API_HEADERS := executor/api/types.h executor/json/value.h
$(eval $(call precompile,daemon,executor/daemon/runtime/parts.h,$(FORTIFY) $(CXXFLAGS), \
  $(patsubst %,$(BUILD)/folders/%.o,$(filter executor/daemon/%,$(FOLDERS))) $(call objects,executor/daemon/main.cpp)))

$(BUILD)/folders/executor/service.o: CPPFLAGS += $(PMIX_FLAGS)

# Tests are quicker to build than to optimize. The benchmarks' floors must be fast, though.
$(BUILD)/obj/tests/%.o: tests/%.cpp
	$(call quiet,CXX) $(COMPILE) $(if $(filter bench/% %/verifier,$*),-O2,-O0) $(PRECOMPILED) -c -o $@ $<

$(BUILD)/obj/interfaces.o: $(wildcard executor/api/*.varlink) tools/embed-interfaces
	$(call quiet,CXX) sh -c 'tools/embed-interfaces $(filter %.varlink,$^) | $(COMPILE) -MF /dev/null -x c++ -c -o $@ -'

COMMON_LIB := $(BUILD)/libcommon.a
EXECUTOR_LIB := $(BUILD)/libexecutor.a
$(COMMON_LIB): $(call objects,$(COMMON_SOURCES))
$(EXECUTOR_LIB): $(FOLDERS:%=$(BUILD)/folders/%.o) $(call objects,$(KERNEL_SOURCES)) $(BUILD)/obj/interfaces.o
$(COMMON_LIB) $(EXECUTOR_LIB):
	$(call quiet,AR) sh -c 'rm -f $@ && $(AR) qcsT $@ $^'

# ---- Linking: once for PREFIX, in build/install, and once for the tests' prefix, in build/stage ----

$(BUILD)/install.paths.cpp: FORCE
	@$(AS_OWNER) tools/write-paths $@ $(VERSION) '$(PREFIX)' '$(CONF_DIR)' '$(STATE_DIR)' $(UNIT)
$(BUILD)/stage.paths.cpp: FORCE
	@$(AS_OWNER) tools/write-paths $@ $(VERSION) /var/opt/bobbin /var/opt/bobbin/etc/hadoop /var/opt/bobbin/var/lib/bobbin
$(BUILD)/%.paths.o: $(BUILD)/%.paths.cpp
	$(call quiet,CXX) $(CXX) -fPIE -c -o $@ $<

LIBRARIES := $(EXECUTOR_LIB) $(COMMON_LIB)

$(BUILD)/%/libexec/bobbin/bobbin-helper: $(call objects,$(HELPER_SOURCES)) $(BUILD)/%.paths.o
	$(call quiet,LINK) $(LINK) -pie -static-libstdc++ -static-libgcc -o $@ $^ $(CGROUP_LIBS) $(shell pkg-config --libs libcap libseccomp libcrypto libzstd)
$(BUILD)/%/bin/bobbind: $(call objects,executor/daemon/main.cpp) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -pie -o $@ $^ $(CGROUP_LIBS) $(shell pkg-config --libs sqlite3 re2)
$(BUILD)/%/libexec/bobbin/bobbin-admin: $(call objects,executor/admin/main.cpp) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -pie -o $@ $^ $(CGROUP_LIBS) $(shell pkg-config --libs openssl libarchive libseccomp libselinux pugixml sqlite3)
$(BUILD)/%/libexec/bobbin/bobbin-unit: $(call objects,executor/unit/main.cpp) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -pie -o $@ $^ $(CGROUP_LIBS)
$(BUILD)/%/libexec/bobbin/bobbin-mover: $(call objects,executor/mover/main.cpp) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -pie -o $@ $^ $(shell pkg-config --libs openssl)
$(BUILD)/%/libexec/bobbin/bobbin-localizer: $(call objects,executor/localizer/main.cpp) $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -pie -o $@ $^ $(shell pkg-config --libs libcurl libarchive libcrypto zlib)
$(BUILD)/%/libexec/bobbin/bobbin-service: $(call objects,executor/service/main.cpp executor/service/pmix_gate.cpp) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -pie -o $@ $^ $(shell pkg-config --libs-only-L --libs-only-l pmix libssl libcrypto)

# The rest are static: they start faster, cost less for each container, and ignore LD_PRELOAD.
$(BUILD)/%/bin/bobbin: $(call objects,executor/cli/main.cpp) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -static -o $@ $^
$(BUILD)/%/bin/container-executor: $(call objects,executor/frontend/main.cpp) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -static -o $@ $^
$(BUILD)/%/libexec/bobbin/bobbin-init: $(call objects,executor/init/main.cpp) $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -static -s -o $@ $^
$(BUILD)/%/libexec/bobbin/bobbin-monitor: $(call objects,executor/monitor/main.cpp) $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -static -o $@ $^
$(BUILD)/%/libexec/bobbin/bobbin-worker: $(call objects,executor/worker/main.cpp) $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -static -o $@ $^
$(BUILD)/%/libexec/bobbin/bobbin-hook: $(call objects,helper/checkpoint/hook.cpp) $(COMMON_LIB)
	$(call quiet,LINK) $(LINK) -static -s -o $@ $^

# ---- Targets ----

.PHONY: all install uninstall stage demo test soak deps format lint clean FORCE

all: $(addprefix $(BUILD)/install/,$(PROGRAMS))

# The helper becomes setuid only in `bobbin setup`. An upgrade keeps the owner and mode that it gave.
install:: all
	@tools/install-programs $(BUILD)/install '$(DESTDIR)$(PREFIX)' $(PROGRAMS)

# The configuration, the state and the accounts stay.
uninstall::
	@[ -n '$(DESTDIR)' ] || packaging/retire '$(PREFIX)' '$(STATE_DIR)' $(UNIT)
	@rm -f $(foreach program,$(PROGRAMS),'$(DESTDIR)$(PREFIX)/$(program)')
	@rm -df '$(DESTDIR)$(PREFIX)/libexec/bobbin'

STAGED := $(addprefix $(STAGE)/,$(PROGRAMS))
-include $(wildcard packaging/rules.mk tests/*/rules.mk plugin/rules.mk selinux/rules.mk)
stage: $(STAGED)

install::
	@[ -n '$(DESTDIR)' ] || echo 'Installed. Next: sudo $(PREFIX)/bin/bobbin setup'

deps:
	@tools/install-packages packages.txt

demo: deps
	@$(MAKE) $(addprefix $(STAGE)/,$(PROGRAMS))
	@tests/lab/sandbox $(STAGE) tools/demo

TIERS := $(foreach tier,unit fuzz system vm yarn,$(if $(wildcard tests/$(tier)/rules.mk),$(tier)))
test:
	@tools/install-packages packages.txt $(wildcard tests/*/packages.txt plugin/packages.txt)
	@$(MAKE) stage $(UNIT_TESTS)
	@MAKE='$(MAKE)' tests/run-tiers $(TIERS)

soak::

format:
	@$(AS_OWNER) tools/lint --fix
lint:
	+@$(AS_OWNER) tools/lint $(SOURCE_FLAGS) $(PMIX_FLAGS)

clean:
	rm -rf $(BUILD) plugin/target

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
