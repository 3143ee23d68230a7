# The oldest toolchain that Bobbin supports, and aarch64. CI builds with both, and the soak runs what they build.

.PHONY: test-floor
SOAK_PARTS += soak-floor soak-arm64 soak-kernels

# $(call build_with,TOOLCHAIN,ARGUMENTS). Each has a build directory of its own.
build_with = home=$$(tests/floor/prepare $1) && $$home/env $(MAKE) BUILD=$(BUILD)/$1 MAVEN= $2

# Unoptimized, g++ 11 takes the size() of a buffer for a use of its contents.
test-floor:
	+$(call build_with,oldest,BUILD=$(BUILD)/oldest-O0 CXXFLAGS='-O0 -Wno-maybe-uninitialized' FORTIFY= programs)
	+$(call build_with,arm64,BUILD=$(BUILD)/arm64-O0 CXXFLAGS='-O0 -Wno-maybe-uninitialized' FORTIFY= programs)
	@echo 'floor: 2 passed, 0 failed, 0 skipped'

# These programs find the old libraries by an RPATH, and that libcurl has certificate authorities of its own.
# PMIx is left out, so the stock service is the usual build's.
soak-floor: stage
	@tests/system/fetch-promtool
	+$(call build_with,oldest,stage $(BUILD)/oldest/unit-tests)
	$(AS_OWNER) install $(STAGE)/libexec/bobbin/bobbin-service $(BUILD)/oldest/stage/libexec/bobbin
	GCONV_PATH=$$(echo $$(tests/floor/prepare oldest)/base/*/sysroot/usr/lib64/gconv) $(BUILD)/oldest/unit-tests
	tests/lab/sandbox $(BUILD)/oldest/stage $(SYSTEM_TESTS) $(addprefix --except=,hardening. no_library_search_path https_trusts) $(T)

# No MPI program is built for it, the injector cannot fail a call there, and the last release's export is for x86-64.
ARM64_VM = tests/vm/run --arm64 $$(tests/floor/prepare arm64)/root/usr/lib/aarch64-linux-gnu --timeout 3600 $(BUILD)/arm64/stage
soak-arm64:
	@tools/install-packages tests/floor/soak-packages.txt
	+$(call build_with,arm64,stage)
	$(ARM64_VM) $(SYSTEM_TESTS) confinement. checkpoint. --except=last_release
	$(ARM64_VM) sh -c 'touch /etc/gshadow && $(SYSTEM_TESTS) --common --except=mpi. --except=injection. $(or $(T),--sample)'

# The oldest kernel that Debian still serves, and one that kills a process born in a cgroup that was once killed.
OLDEST_KERNEL := bookworm/linux-image-cloud-amd64
KILLING_KERNEL := trixie-backports/linux-image-6.16.3+deb13-cloud-amd64
soak-kernels: stage
	tests/vm/run --kernel $(OLDEST_KERNEL) --timeout 3600 $(STAGE) $(SYSTEM_TESTS) --common $(T)
	tests/vm/run --kernel $(KILLING_KERNEL) --timeout 600 $(STAGE) $(SYSTEM_TESTS) once_killed
	tests/vm/run --kernel $(OLDEST_KERNEL) --cgroup-v1 --timeout 1800 $(STAGE) $(SYSTEM_TESTS) docker_run.
