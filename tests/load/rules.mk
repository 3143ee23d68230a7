# The job that the tests and the benchmark of preemption run.

STAGED += $(STAGE)/tests/load
$(STAGE)/tests/bench: | $(STAGE)/tests/load

# Optimized, since it fills hundreds of megabytes under an emulator.
$(BUILD)/obj/tests/load/main.o: tests/load/main.cpp
	$(call quiet,CXX) $(COMPILE) -O2 -c -o $@ $<

$(STAGE)/tests/load: $(BUILD)/obj/tests/load/main.o
	$(call quiet,LINK) $(LINK) $(WITH_THREADS) -static -o $@ $^
