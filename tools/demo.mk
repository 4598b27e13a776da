# `sudo make demo` installs what is missing, builds, and diagnoses two bundled programs.

DEMO_PROGRAMS := $(BUILD)/demo/mutex_ab_ba $(BUILD)/demo/convoy

.PHONY: demo

demo:
	@tools/setup install build
	@tools/as-owner $(MAKE) -s -j$$(nproc) all $(DEMO_PROGRAMS)
	@printf '\n== A deadlock: two threads take two mutexes in opposite orders ==\n\n'
	$(BUILD)/lockbpf --exit-on-deadlock -- $(BUILD)/demo/mutex_ab_ba; test $$? = 3
	@printf '\n== Contention: four workers share a lock, and one function holds it too long ==\n\n'
	$(BUILD)/lockbpf -- $(BUILD)/demo/convoy 3

$(BUILD)/demo/mutex_ab_ba: tests/programs/hangs/mutex_ab_ba.c
$(BUILD)/demo/convoy: tests/programs/workloads/convoy.c
$(DEMO_PROGRAMS):
	@mkdir -p $(@D)
	$(CC) -O2 -g -pthread -o $@ $^
