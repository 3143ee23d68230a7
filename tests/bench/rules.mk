# `make bench [B=name] [HADOOP_EXECUTOR=path]`.
# The programs are staged only for it, so that the test tiers do not build them.

BENCH_SOURCES := $(wildcard tests/bench/support/*.cpp tests/bench/*_bench.cpp)

$(STAGE)/tests/bench: $(BENCH_SOURCES:%.cpp=$(BUILD)/obj/%.o) $(COMMON_LIB)
	$(call quiet,LINK) $(LINK) -o $@ $^ $(shell pkg-config --libs fmt)

$(STAGE)/tests/bench-job: $(BUILD)/obj/tests/bench/job.o
	$(call quiet,LINK) $(LINK) -static -o $@ $^

$(STAGE)/tests/tls-copy: $(BUILD)/obj/tests/bench/tls_copy.o $(BUILD)/stage.paths.o $(LIBRARIES)
	$(call quiet,LINK) $(LINK) -o $@ $^ $(shell pkg-config --libs openssl)

$(STAGE)/tests/%-both-ways: tests/bench/%-both-ways
	@$(AS_OWNER) install -D $< $@

# Those that run in the VM, with what else each needs.
VM_BENCH_checkpoint := verifier save-both-ways tsc-khz
VM_BENCH_docker := start-docker make-image make-layout tsc-khz
VM_BENCH_reclaim := tsc-khz
VM_BENCH_move := verifier tls-copy move-both-ways lab/sandbox lab/two-nodes lab/on-node tsc-khz
VM_BENCH = $(VM_BENCH_$(B))

.PHONY: bench
ifeq ($(B),spark)
bench:
	@$(MAKE) demo-spark URGENT='short long'
else
bench:
	@tools/install-packages packages.txt tests/bench/packages.txt $(if $(VM_BENCH),tests/vm/packages.txt)
	@$(MAKE) programs $(addprefix $(STAGE)/tests/,bench bench-job mpi-job $(VM_BENCH))
	$(if $(VM_BENCH),@tests/vm/run $(if $(filter checkpoint move,$(B)),--memory 6144),@tests/lab/sandbox) $(STAGE) /var/opt/bobbin/tests/bench '$(B)' $(HADOOP_EXECUTOR)
endif
