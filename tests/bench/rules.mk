# `make bench [B=name]`. The programs are staged only for it, so that the test tiers do not build them.

BENCH_SOURCES := $(wildcard tests/bench/support/*.cpp tests/bench/*_bench.cpp)

$(STAGE)/tests/bench: $(BENCH_SOURCES:%.cpp=$(BUILD)/obj/%.o) $(COMMON_LIB)
	@$(AS_OWNER) mkdir -p $(@D)
	$(AS_OWNER) $(CXX) -o $@ $^ $(shell pkg-config --libs fmt)

$(STAGE)/tests/bench-job: $(BUILD)/obj/tests/bench/job.o
	@$(AS_OWNER) mkdir -p $(@D)
	$(AS_OWNER) $(CXX) -static -o $@ $^

.PHONY: bench
bench: stage $(STAGE)/tests/bench $(STAGE)/tests/bench-job
	tests/lab/sandbox $(STAGE) /var/opt/bobbin/tests/bench '$(B)'
