# Boots Debian's 6.1 and 6.12 under QEMU and runs the core cases there. `make test` includes it.

.PHONY: test-kernels

test-kernels: all
	@tools/setup check test
	LOCKBPF=$(BUILD)/lockbpf PYTHONDONTWRITEBYTECODE=1 \
	    $(PYTHON) -m pytest -v -p no:cacheprovider tests/e2e/test_kernels.py
