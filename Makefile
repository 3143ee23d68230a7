# make            build                  sudo make demo   build, and show a job being paused
# make install    PREFIX=/usr/local      sudo make test   every test; T=part-of-a-name chooses
# make uninstall  make deb  make rpm     sudo make demo-spark   the same for real Spark, beside Hadoop's kill
# make format     make lint              sudo make bench  sudo make soak

VERSION := 0.2.0
PREFIX ?= /usr/local
CONF_DIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc/hadoop
STATE_DIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/var/lib/bobbin
# systemd looks for units beneath these two prefixes only.
UNIT := $(if $(filter /usr,$(PREFIX)),bobbin,$(if $(filter /usr/local,$(PREFIX)),bobbin-local))
BUILD := build
STAGE := $(BUILD)/stage

# What a build can go without: checkpoints docker libcgroup mpi selinux. Two of them go by themselves where their
# libraries are missing or too old, as on RHEL 9.
OPTIONAL := checkpoints docker libcgroup mpi selinux
missing = $(shell pkg-config --exists '$2' 2>/dev/null || echo $1)
MISSING := $(call missing,libcgroup,libcgroup >= 2) $(call missing,mpi,pmix >= 4.1.3)
LEFT_OUT := $(sort $(WITHOUT) $(MISSING))
$(foreach name,$(filter-out $(OPTIONAL),$(WITHOUT)),$(error WITHOUT takes $(OPTIONAL), not $(name)))
lacks = $(filter $1,$(LEFT_OUT))

# ---- What is linked into each program ----

# Of common/ and cgroups/, root's programs get these files.
SOURCES.common := $(addprefix common/,config.cpp directory.cpp fd.cpp ids.cpp labels.cpp process.cpp socket.cpp text.cpp trusted_path.cpp)
SOURCES.cgroups := $(addprefix cgroups/,cgroup.cpp delegation.cpp layout.cpp limits.cpp parent.cpp placement.cpp)

# The folders and files of the setuid program, and of each of root's other programs.
ROOT := common common/mount_table.cpp cgroups helper/shared
MODULE := $(ROOT) common/config_paths.cpp common/packets.cpp helper/module
PARTS.helper := $(ROOT) helper helper/main.cpp
PARTS.module-exec := $(MODULE) helper/exec/main.cpp
PARTS.module-swap := $(MODULE) helper/swap helper/swap/main.cpp
PARTS.module-movable := $(MODULE) helper/movable/main.cpp
PARTS.module-service := $(MODULE) helper/service/main.cpp
PARTS.module-fuse := $(MODULE) helper/fuse/main.cpp
PARTS.module-devices := $(MODULE) helper/devices helper/devices/main.cpp
PARTS.module-docker := $(MODULE) common/terminal.cpp helper/docker helper/docker/main.cpp
PARTS.module-checkpoint := $(MODULE) checkpoint/connections.cpp checkpoint/key.cpp checkpoint/seal.cpp checkpoint/module checkpoint/module/main.cpp
PARTS.module-runc := $(MODULE) helper/runc helper/runc/main.cpp
PARTS.module-traffic := $(MODULE) helper/traffic/main.cpp
PARTS.filter := common helper/filter/main.cpp
ROOT_PROGRAMS := helper $(addprefix module-,exec swap movable service fuse devices docker checkpoint runc traffic) filter

# The other programs take what they need from two archives.
COMMON_SOURCES := $(wildcard common/*.cpp)
COMMON_PARTS := common $(filter-out $(SOURCES.common),$(COMMON_SOURCES))
KERNEL_PARTS := cgroups $(filter-out $(SOURCES.cgroups) checkpoint/connections.cpp,$(wildcard cgroups/*.cpp checkpoint/*.cpp))
# A folder is compiled as one file, since most of the work is in the headers and templates that its files share.
# The slowest come first, so that no core is left waiting at the end.
SLOW_FOLDERS := $(addprefix executor/,cli daemon/methods admin/doctor daemon/moves admin frontend)
FOLDERS := $(SLOW_FOLDERS) $(filter-out $(SLOW_FOLDERS) $(addprefix executor/,admin/optional cli/manual daemon monitor service unit), \
  $(patsubst %/,%,$(sort $(dir $(wildcard executor/*/*.cpp executor/*/*/*.cpp)))))
sources_in = $(or $(SOURCES.$1),$(filter-out %/main.cpp,$(sort $(wildcard $1/*.cpp))))
sources_of = $(foreach part,$1,$(if $(filter %.cpp,$(part)),$(part),$(call sources_in,$(part))))
CGROUP_LIBS = $(shell pkg-config --libs mount)
PROGRAMS.checkpoints := $(addprefix libexec/bobbin/bobbin-,module-checkpoint hook connections)
PROGRAMS.docker := libexec/bobbin/bobbin-module-docker
PROGRAMS.mpi := libexec/bobbin/bobbin-service
ALL_PROGRAMS := bin/bobbin bin/bobbind bin/container-executor \
  $(addprefix libexec/bobbin/bobbin-,$(ROOT_PROGRAMS) admin init monitor worker localizer mover hook connections service unit)
PROGRAMS := $(filter-out $(foreach name,$(LEFT_OUT),$(PROGRAMS.$(name))),$(ALL_PROGRAMS))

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
parts = $(call objects,$(filter %.cpp,$1)) $(patsubst %,$(BUILD)/folders/%.o,$(filter-out %.cpp,$1))
quiet = $(if $(V),,@echo '  $(1)' $@;) $(AS_OWNER) mkdir -p $(@D) && $(AS_OWNER)

$(BUILD)/obj/%.o: %.cpp
	$(call quiet,CXX) $(COMPILE) $(FORTIFY) $(CXXFLAGS) $(PRECOMPILED) -c -o $@ $<

$(BUILD)/folders/%.cpp: FORCE
	@$(AS_OWNER) tools/write-includes $@ $(call sources_in,$*)
$(BUILD)/folders/%.o: $(BUILD)/folders/%.cpp
	$(call quiet,CXX) $(COMPILE) $(FORTIFY) $(CXXFLAGS) $(LIGHTER) $(PRECOMPILED) -c -o $@ $<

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
$(eval $(call precompile,daemon,executor/daemon/life/driver.h,$(FORTIFY) $(CXXFLAGS), \
  $(patsubst %,$(BUILD)/folders/%.o,$(filter executor/daemon/%,$(FOLDERS))) $(call objects,executor/daemon/main.cpp)))

$(BUILD)/folders/executor/service.o: CPPFLAGS += $(PMIX_FLAGS)
# These wait for system calls and move no bytes themselves, and -O1 builds them in three quarters of the time.
LIGHT_FOLDERS := $(filter executor/daemon/%,$(FOLDERS)) $(SLOW_FOLDERS) executor/service executor/peers checkpoint/module helper/docker
$(patsubst %,$(BUILD)/folders/%.o,$(sort $(LIGHT_FOLDERS))): private LIGHTER = $(if $(filter -O2,$(CXXFLAGS)),-O1)

# Tests are quicker to build than to optimize. The benchmarks' floors must be fast, though.
$(BUILD)/obj/tests/%.o: tests/%.cpp
	$(call quiet,CXX) $(COMPILE) $(if $(filter bench/% %/verifier,$*),-O2,-O0) $(PRECOMPILED) -c -o $@ $<

$(BUILD)/obj/interfaces.o: $(wildcard executor/api/*.varlink) tools/embed-interfaces
	$(call quiet,CXX) sh -c 'tools/embed-interfaces $(filter %.varlink,$^) | $(COMPILE) -MF /dev/null -x c++ -c -o $@ -'

COMMON_LIB := $(BUILD)/libcommon.a
EXECUTOR_LIB := $(BUILD)/libexecutor.a
$(COMMON_LIB): $(call parts,$(COMMON_PARTS))
$(EXECUTOR_LIB): $(call parts,$(FOLDERS) $(KERNEL_PARTS)) $(BUILD)/obj/interfaces.o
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

# Each needs only some of the libraries, and the linker drops the rest.
ROOT_LIBS = $(CGROUP_LIBS) $(shell pkg-config --libs libcap libseccomp libcrypto libzstd $(if $(call lacks,checkpoints),,libnftables))
define link_for_root
$(BUILD)/%/libexec/bobbin/bobbin-$1: $(call parts,$(PARTS.$1)) $(BUILD)/%.paths.o
	$$(call quiet,LINK) $$(LINK) -pie -static-libstdc++ -static-libgcc -o $$@ $$^ $$(ROOT_LIBS)
endef
$(foreach program,$(ROOT_PROGRAMS),$(eval $(call link_for_root,$(program))))

$(BUILD)/%/bin/bobbind: $(call objects,executor/daemon/main.cpp) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -pie -o $@ $^ $(CGROUP_LIBS) $(shell pkg-config --libs sqlite3 re2)
ADMIN_SOURCES := executor/admin/main.cpp $(foreach name,libcgroup selinux,executor/admin/optional/$(if $(call lacks,$(name)),no_)$(name).cpp)
$(BUILD)/left-out: FORCE
	@$(AS_OWNER) tools/write-includes $@ $(LEFT_OUT)
$(BUILD)/%/libexec/bobbin/bobbin-admin: $(call objects,$(ADMIN_SOURCES)) $(BUILD)/%.paths.o $(LIBRARIES) $(BUILD)/left-out
	$(call quiet,LINK) $(LINK) -pie -o $@ $(filter %.o %.a,$^) $(CGROUP_LIBS) $(shell pkg-config --libs openssl libarchive libseccomp pugixml sqlite3 \
	  $(if $(call lacks,libcgroup),,libcgroup) $(if $(call lacks,selinux),,libselinux))
$(BUILD)/%/libexec/bobbin/bobbin-connections: $(call objects,checkpoint/boot/main.cpp checkpoint/connections.cpp) $(BUILD)/%.paths.o $(COMMON_LIB)
	$(call quiet,LINK) $(LINK) -pie -o $@ $^ $(shell pkg-config --libs libnftables)
$(BUILD)/%/libexec/bobbin/bobbin-unit: $(call objects,executor/unit/main.cpp) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -pie -o $@ $^ $(CGROUP_LIBS)
$(BUILD)/%/libexec/bobbin/bobbin-mover: $(call objects,executor/mover/main.cpp) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -pie -o $@ $^ $(shell pkg-config --libs openssl)
$(BUILD)/%/libexec/bobbin/bobbin-localizer: $(call objects,executor/localizer/main.cpp) $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -pie -o $@ $^ $(shell pkg-config --libs libcurl libarchive libcrypto pugixml zlib)
$(BUILD)/%/libexec/bobbin/bobbin-service: $(call parts,executor/service/main.cpp executor/service) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -pie -o $@ $^ $(shell pkg-config --libs-only-L --libs-only-l pmix libssl libcrypto)

# The rest are static: they start faster, cost less for each container, and ignore LD_PRELOAD.
# An older libstdc++ refers to these only weakly, and a static program without them cannot start a thread.
WITH_THREADS := $(addprefix -u pthread_,create join detach once key_create cancel)
$(BUILD)/%/bin/bobbin: $(call objects,executor/cli/main.cpp) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) $(WITH_THREADS) -static -o $@ $^
$(BUILD)/%/bin/container-executor: $(call objects,executor/frontend/main.cpp) $(BUILD)/%.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -static -o $@ $^
$(BUILD)/%/libexec/bobbin/bobbin-init: $(call objects,executor/init/main.cpp) $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -static -s -o $@ $^
$(BUILD)/%/libexec/bobbin/bobbin-monitor: $(call objects,executor/monitor/main.cpp) $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -static -o $@ $^
$(BUILD)/%/libexec/bobbin/bobbin-worker: $(call objects,executor/worker/main.cpp) $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -static -o $@ $^
$(BUILD)/%/libexec/bobbin/bobbin-hook: $(call objects,checkpoint/hook/main.cpp) $(COMMON_LIB)
	$(call quiet,LINK) $(LINK) -static -s -o $@ $^

# ---- Targets ----

.PHONY: all install uninstall stage programs demo test soak deps lab-deps format lint clean FORCE

all: $(addprefix $(BUILD)/install/,$(PROGRAMS))

# The helper becomes setuid only in `bobbin setup`. An upgrade keeps the owner and mode that it gave.
install:: all
	@tools/install-programs $(BUILD)/install '$(DESTDIR)$(PREFIX)' $(PROGRAMS)
	@rm -f $(foreach program,$(filter-out $(PROGRAMS),$(ALL_PROGRAMS)),'$(DESTDIR)$(PREFIX)/$(program)')
	@$(if $(LEFT_OUT),echo 'This build is without: $(LEFT_OUT).')

# The configuration, the state and the accounts stay.
uninstall::
	@[ -n '$(DESTDIR)' ] || packaging/retire '$(PREFIX)' '$(STATE_DIR)' $(UNIT)
	@rm -f $(foreach program,$(ALL_PROGRAMS),'$(DESTDIR)$(PREFIX)/$(program)')
	@rm -df '$(DESTDIR)$(PREFIX)/libexec/bobbin'

STAGED := $(addprefix $(STAGE)/,$(PROGRAMS))
-include $(wildcard packaging/rules.mk tests/*/rules.mk plugin/rules.mk selinux/rules.mk)
stage: $(STAGED)
programs: $(addprefix $(STAGE)/,$(PROGRAMS))

install::
	@[ -n '$(DESTDIR)' ] || echo 'Installed. Next: sudo $(PREFIX)/bin/bobbin setup'

deps:
	@tools/install-packages packages.txt

demo: deps
	@$(MAKE) programs
	@tests/lab/sandbox $(STAGE) tools/demo

TIERS := $(foreach tier,unit fuzz system vm yarn,$(if $(wildcard tests/$(tier)/rules.mk),$(tier)))
lab-deps:
	@tools/install-packages packages.txt $(wildcard tests/*/packages.txt plugin/packages.txt)
test: lab-deps
	@$(MAKE) stage $(UNIT_TESTS)
	@MAKE='$(MAKE)' tests/run-tiers $(TIERS)

# One part after another, since each wants the whole machine. A failure stops none of the others.
soak: lab-deps
	@failed=; for part in $(SOAK_PARTS); do $(MAKE) $$part || failed="$$failed $$part"; done; \
	  echo "Parts of the soak that failed:$${failed:- none}"; [ -z "$$failed" ]
.PHONY: $(SOAK_PARTS)

format:
	@$(AS_OWNER) tools/lint --fix
lint:
	+@$(AS_OWNER) tools/lint $(SOURCE_FLAGS) $(PMIX_FLAGS)

clean:
	rm -rf $(BUILD) plugin/target

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
