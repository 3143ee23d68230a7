# What is installed beside the programs, and the packages.

SHARED := $(BUILD)/shared
SYSTEMD_RUNS = [ -n '$(UNIT)' ] && [ -z '$(DESTDIR)' ] && [ -d /run/systemd/system ]

.PHONY: shared deb rpm

all: shared
$(BUILD)/manual: $(call objects,executor/cli/manual/main.cpp) $(BUILD)/install.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -o $@ $^

shared: $(BUILD)/manual
	@$(AS_OWNER) packaging/generate $(SHARED) $< $(VERSION) '$(PREFIX)' '$(CONF_DIR)' '$(STATE_DIR)' $(UNIT)

install::
	@cd $(SHARED) && umask 022 && find . -type f -print0 | xargs -0 -I{} install -D -m 644 {} '$(abspath $(DESTDIR)$(PREFIX))/{}'
	@! { $(SYSTEMD_RUNS); } || systemctl daemon-reload

# Once its file is gone, the containers' unit no longer refuses to stop.
uninstall::
	@! { $(SYSTEMD_RUNS); } || systemctl --quiet disable $(UNIT).service || true
	@[ ! -d '$(DESTDIR)$(PREFIX)' ] || { cd '$(DESTDIR)$(PREFIX)' && rm -rf share/doc/bobbin && rm -f \
	  share/man/man1/bobbin.1 share/man/man1/bobbin-*.1 $(patsubst packaging/man/%,share/man/man?/%,$(wildcard packaging/man/*.[58])) \
	  share/bash-completion/completions/bobbin share/zsh/*/_bobbin \
	  $(if $(UNIT),$(patsubst packaging/systemd/UNIT%,lib/systemd/system/$(UNIT)%,$(wildcard packaging/systemd/UNIT*))); }
	@! { $(SYSTEMD_RUNS); } || { systemctl daemon-reload; systemctl stop $(patsubst %,$(UNIT)-%.service,reboot boot containers) 2>/dev/null; rm -df /run/$(UNIT)-containers; }

# The packages hold the objects that `make` builds and the tests run, linked again for /usr.
# What is left out is known only once the libraries are installed, so a second make builds them.
.PHONY: build-deb build-rpm
deb rpm:
	@tools/install-packages packages.txt packaging/$(if $(filter rpm,$@),rpm-)packages.txt plugin/packages.txt
	@$(MAKE) build-$@

build-deb:
	$(if $(filter-out mpi,$(WITHOUT)),$(error make deb builds every part: install only the packages that you want))
	@$(MAKE) all $(if $(MAVEN),plugin)
	+@$(AS_OWNER) env CXXFLAGS='$(CXXFLAGS)' DEB_BUILD_PROFILES='$(if $(MAVEN),,nojava) $(if $(call lacks,mpi),pkg.bobbin.nompi)' \
	  packaging/build-packages deb $(BUILD)

build-rpm:
	@$(MAKE) all $(if $(MAVEN),plugin)
	+@$(AS_OWNER) env CXXFLAGS='$(CXXFLAGS)' packaging/build-packages rpm $(BUILD) \
	  $(foreach name,$(LEFT_OUT) $(if $(MAVEN),,yarn),--without $(name))
