# Boots Debian's 6.1, 6.12 and current kernels under QEMU and runs the core cases there.
# `make test` includes it. For longer: make test-kernels PREEMPTED_RUNS=5 PREEMPTED_SECONDS=20

.PHONY: test-kernels

test-kernels: all
	@tools/setup check test
	LOCKBPF=$(BUILD)/lockbpf PYTHONDONTWRITEBYTECODE=1 \
	    $(PYTHON) -m pytest -v -p no:cacheprovider tests/e2e/test_kernels.py
