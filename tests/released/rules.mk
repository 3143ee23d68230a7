# What the last release stored must open, and the jobs that it started must go on through an upgrade.

RELEASE := b516e62
RELEASED_STAGE ?= $(BUILD)/released/build/stage
RELEASED_PROGRAMS := $(filter-out libexec/bobbin/bobbin-module-% %/bobbin-filter %/bobbin-connections,$(PROGRAMS))

STAGED += $(STAGE)/tests/released.tar.gz
$(STAGE)/tests/released.tar.gz: tests/released/$(RELEASE).tar.gz
	@$(AS_OWNER) install -D -m 644 $< $@

$(BUILD)/released/build/stage:
	$(AS_OWNER) sh -c 'mkdir -p $(BUILD)/released && git archive $(RELEASE) | tar -x -C $(BUILD)/released'
	$(MAKE) -C $(BUILD)/released BUILD=build $(addprefix build/stage/,$(RELEASED_PROGRAMS) $(addprefix tests/,verifier tsc-khz start-docker make-image))

.PHONY: test-upgrade
test-upgrade: stage $(RELEASED_STAGE)
	tests/vm/run --timeout 1200 $(addprefix --add ,tests/released tools $(STAGE)) $(RELEASED_STAGE) \
	  tests/released/upgrade $(STAGE) $(PROGRAMS)

SOAK_PARTS += test-upgrade
