# Installing: the files, the completions, the packages under systemd, and the README on fresh Debian roots.

.PHONY: test-install test-packages test-readme

SOAK_PARTS += test-install test-packages test-readme

test-install: all $(addprefix $(STAGE)/,$(PROGRAMS))
	@tools/install-packages tests/packaging/soak-packages.txt
	+tests/packaging/files
	tests/lab/sandbox $(STAGE) tests/packaging/completion $(SHARED)/share/bash-completion/*/bobbin $(SHARED)/share/zsh/*/_bobbin

PACKAGES_VM = tests/vm/run --bare --timeout 1800 $(addprefix --add ,Makefile packaging tests/packaging $(addprefix $(BUILD)/,deb rpm from-clone))
test-packages: $(addprefix $(STAGE)/,$(PROGRAMS) tests/tsc-khz)
	@tools/install-packages tests/packaging/soak-packages.txt tests/vm/packages.txt plugin/packages.txt
	$(MAKE) deb
	$(MAKE) rpm
	$(AS_OWNER) lintian --fail-on error,warning $(BUILD)/deb/*.deb
	$(AS_OWNER) rpmlint --strict --rpmlintrc packaging/bobbin.rpmlintrc packaging/bobbin.spec $(BUILD)/rpm/*.rpm
	+$(AS_OWNER) tests/packaging/install-from-clone $(BUILD)/from-clone
	$(PACKAGES_VM) --systemd $(STAGE) tests/packaging/under-systemd $(BUILD)/deb $(BUILD)/from-clone
	$(PACKAGES_VM) --cgroup-v1 --kernel $(OLDEST_KERNEL) $(STAGE) tests/packaging/under-systemd $(BUILD)/rpm $(BUILD)/from-clone

SUITES := bookworm trixie
test-readme:
	@tools/install-packages tests/packaging/soak-packages.txt tests/vm/packages.txt
	for suite in $(SUITES); do tests/packaging/fresh-root $$suite tests/packaging/readme || exit; done
