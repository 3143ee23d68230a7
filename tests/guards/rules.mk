# The helper's guards: each row of tests/guards/*.table removes one, and names the test that must then fail.

.PHONY: check-guards test-guards helper-lines

# Builds nothing. It keeps the tables true to the sources.
check-guards:
	@tests/guards/run --check
test-unit: check-guards

# WHERE=unit, host or vm chooses the rows by where their tests run. JOBS=N tries N at once.
test-guards: export GUARDS_COMPILE = $(CXX) $(SOURCE_FLAGS) -w -O0 -fPIE -D_GLIBCXX_ASSERTIONS
test-guards: export GUARDS_LINK = $(CXX) -Wl,--as-needed,--gc-sections
test-guards: export GUARDS_PROGRAMS = $(foreach program,$(ROOT_PROGRAMS), \
  'bobbin-$(program) $(call objects,$(call sources_of,$(PARTS.$(program)))) $(BUILD)/stage.paths.o')
test-guards: export GUARDS_UNIT = $(UNIT_OBJECTS) $(call objects,$(COMMON_SOURCES) $(SOURCES.cgroups)) $(EXECUTOR_LIB)
test-guards: stage $(BUILD)/unit-tests $(call objects,$(call sources_of,$(foreach program,$(ROOT_PROGRAMS),$(PARTS.$(program)))))
	@tests/guards/run --stage $(STAGE) --unit-tests $(BUILD)/unit-tests $(WHERE:%=--where %) $(JOBS:%=--jobs %) '$(T)'

SOAK_PARTS += soak-guards-host soak-guards-vm
soak-guards-host:
	$(MAKE) test-guards WHERE='unit host'
soak-guards-vm:
	$(MAKE) test-guards WHERE=vm

helper-lines:
	@tests/guards/count-lines $(foreach program,$(ROOT_PROGRAMS),'$(program) $(call sources_of,$(PARTS.$(program)))')
