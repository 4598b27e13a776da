# arm64 under QEMU. `make test` has the core of this, in tests/e2e/test_arm64.py.
# ARM64_ONLY picks tests by name, as pytest's -k does. ARM64_KERNEL is another kernel to boot, in
# any form that tools/guest takes.

ARM64_UNIT_TESTS := $(addprefix $(BUILD)/arm64/plain/,test_arch test_probe_points)

.PHONY: test-arm64 arm64-tests

test-arm64: arm64-tests
	@tools/setup check test
	ARM64_BUILD=$(BUILD) PYTHONPATH=tests/e2e PYTHONDONTWRITEBYTECODE=1 \
	    $(PYTHON) -m pytest -v -p no:cacheprovider -k '$(ARM64_ONLY)' tests/arm64

arm64-tests: $(BUILD)/static-arm64/lockbpf
	+@$(CROSS_MAKE) $(ARM64_UNIT_TESTS)

# Unit tests without the sanitizers, which need only the C library and cmocka to run.
$(BUILD)/plain/lockbpf.a: $(filter-out %/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/plain/test_%: tests/unit/test_%.c $(BUILD)/plain/lockbpf.a $(wildcard tests/unit/*/*.h)
	$(CC) $(USER_FLAGS) $(CFLAGS) -o $@ $(filter-out %.h,$^) -Wl,-Bstatic \
	    $(filter-out -lm -lmicrohttpd -Wl%,$(STATIC_LDLIBS)) -Wl,-Bdynamic -l:libm.so.6 -lcmocka
