# Fuzzes the RMPP state machine with libFuzzer, under ASan and UBSan.
#
#   make SECONDS=600         for that long, keeping the corpus for the next run
#   make RUNS=20000 SEED=1   a fixed number of inputs

CC := clang
SECONDS ?= 600
RUNS ?= -1
SEED ?= 0
BUILD ?= ../../build/fuzz

RMPP := ../../pyumad/rmpp
CFLAGS := -O1 -g -Wall -Wextra -Wno-unused-parameter -Werror -I$(RMPP) \
	-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

.PHONY: run
run: $(BUILD)/rmpp_fuzz
	$< -seed=$(SEED) -runs=$(RUNS) -max_total_time=$(SECONDS) -max_len=1024 -timeout=60 \
		-artifact_prefix=$(BUILD)/ $(BUILD)/corpus

$(BUILD)/rmpp_fuzz: rmpp_fuzz.c $(wildcard $(RMPP)/rmpp_*.[ch])
	mkdir -p $(BUILD)/corpus
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^)
