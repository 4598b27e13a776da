# Unit tests need no root. End-to-end tests load the real BPF programs.

SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# Everything but main(), built again under the sanitizers.
CHECKED_OBJECTS := $(filter-out %/main.o,$(SOURCES:%.c=$(BUILD)/checked/%.o))
UNIT_SOURCES    := $(wildcard tests/unit/*.c)
UNIT_OBJECTS    := $(UNIT_SOURCES:%.c=$(BUILD)/checked/%.o)
UNIT_HELPERS    := $(filter-out $(BUILD)/checked/tests/unit/test_%,$(UNIT_OBJECTS))
UNIT_TESTS      := $(patsubst tests/%.c,$(BUILD)/%,$(filter tests/unit/test_%,$(UNIT_SOURCES)))
WAIT_TESTS      := $(filter $(BUILD)/unit/test_waits_%,$(UNIT_TESTS))
WAIT_HELPERS    := $(patsubst %.c,$(BUILD)/checked/%.o,$(FAKE_SOURCES) tests/fake/cases.c)

.PHONY: test test-unit test-e2e test-sanitized unit-tests
.SECONDARY: $(UNIT_OBJECTS)

test:
	@tools/setup install build test
	@tools/conda install
	@tools/as-owner $(MAKE) -j$$(nproc) all unit-tests fuzzers $(BUILD)/checked/lockbpf
	@tests/run $(BUILD) unit fuzz e2e sanitized

test-unit: unit-tests
	@tests/run $(BUILD) unit

test-e2e: all
	@tests/run $(BUILD) e2e

test-sanitized: $(BUILD)/checked/lockbpf
	@tests/run $(BUILD) sanitized

unit-tests: $(UNIT_TESTS)

$(BUILD)/checked/%.o: %.c | prerequisites
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(filter $(BUILD)/checked/user/sources/bpf/%,$(CHECKED_OBJECTS)): $(SKELETON)

$(BUILD)/checked/lockbpf.a: $(CHECKED_OBJECTS)
	rm -f $@ && $(AR) rcsT $@ $^

# An archive, so that a test of the collectors need not link helpers that share their names.
$(BUILD)/checked/helpers.a: $(UNIT_HELPERS)
	rm -f $@ && $(AR) rcsT $@ $^

unit_flags_test_sleep_clock := -Wl,--wrap=procfs_read

$(BUILD)/unit/%: $(BUILD)/checked/tests/unit/%.o $(BUILD)/checked/helpers.a $(BUILD)/checked/lockbpf.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(unit_flags_$*) -o $@ $^ $(LIB_LDLIBS) -lcmocka

$(WAIT_TESTS): $(BUILD)/unit/%: $(BUILD)/checked/tests/unit/%.o $(WAIT_HELPERS) \
    $(BUILD)/checked/lockbpf.a | $(STAND_INS)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(FAKE_LDFLAGS) -o $@ $^ $(LIB_LDLIBS) -lcmocka

# The whole program under the sanitizers.
$(BUILD)/checked/lockbpf: $(BUILD)/checked/user/commands/main.o $(BUILD)/checked/lockbpf.a
	$(CC) $(SANITIZE) -o $@ $^ $(LIB_LDLIBS)

-include $(CHECKED_OBJECTS:.o=.d) $(UNIT_OBJECTS:.o=.d) $(WAIT_HELPERS:.o=.d)
