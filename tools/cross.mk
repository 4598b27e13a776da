# `make static ARCH=arm64` builds build/static-arm64/lockbpf. On another processor, a second make
# does that with Debian's cross compiler, and the libraries that tools/sysroot unpacks.

TRIPLET  := aarch64-linux-gnu
CROSS_CC ?= $(TRIPLET)-gcc

# Static libraries and headers, and the two shared libraries that unit tests link.
CROSS_KEPT     := -dev$$|^libc6$$|^libcmocka0$$
CROSS_PACKAGES  = libcmocka-dev \
    $(shell awk '$$2 ~ /library|header/ { print $$1 }' tools/packages/build tools/packages/static)

# The start of a recipe's line. Targets follow, and are under $(BUILD)/arm64.
CROSS_MAKE = sysroot=$$(tools/as-owner tools/sysroot -o '$(CROSS_KEPT)' arm64 $(CROSS_PACKAGES)) && \
    PKG_CONFIG_SYSROOT_DIR=$$sysroot \
    PKG_CONFIG_LIBDIR=$$sysroot/usr/lib/$(TRIPLET)/pkgconfig:$$sysroot/usr/share/pkgconfig \
    tools/as-owner $(MAKE) ARCH=arm64 BUILD=$(BUILD)/arm64 AR=$(TRIPLET)-ar \
    CC="$(CROSS_CC) --sysroot=$$sysroot" CLANG="$(CLANG) -idirafter $$sysroot/usr/include/$(TRIPLET)"

ifeq ($(HOST_ARCH),arm64)
$(BUILD)/static-arm64/lockbpf: $(BUILD)/static/lockbpf
	install -D $< $@
else
.PHONY: $(BUILD)/static-arm64/lockbpf

$(BUILD)/static-arm64/lockbpf:
	@tools/setup install build cross
	+@$(CROSS_MAKE) $(BUILD)/arm64/static/lockbpf
	tools/as-owner install -D $(BUILD)/arm64/static/lockbpf $@
endif
