# `make test-gpu` needs root, an NVIDIA GPU, nvcc and python3, and is no part of `make test`.
# It installs nothing. With LOCKBPF=PATH it tests that binary and does not build one.

NVCC       ?= $(or $(shell command -v nvcc),/usr/local/cuda/bin/nvcc)
NVCC_FLAGS ?= -O2 -g -arch=all-major
CUDA_LIBS   = $(dir $(realpath $(shell command -v $(NVCC))))../lib64

.PHONY: test-gpu

test-gpu: $(BUILD)/gpu/scenes $(if $(LOCKBPF),,all)
	python3 tests/gpu/run.py $(or $(LOCKBPF),$(BUILD)/lockbpf) $<

$(BUILD)/gpu/scenes: tests/gpu/scenes.cu
	@command -v $(NVCC) >/dev/null || \
	    { echo "$(NVCC) is missing: install the CUDA Toolkit, or set NVCC." >&2; exit 1; }
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -o $@ $< -lcufft -Xlinker -rpath,$(CUDA_LIBS)
