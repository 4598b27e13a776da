# `make deb` builds a Debian package, and `make static` a binary that needs nothing installed.

DEPLOY := tools/deploy
STAGE  := $(BUILD)/deb

.PHONY: deb static

# dpkg-shlibdeps insists on a debian/control, but reads nothing from it.
deb: $(BUILD)/lockbpf
	rm -rf $(STAGE)
	$(MAKE) install DESTDIR=$(STAGE)/root PREFIX=/usr
	strip $(STAGE)/root/usr/bin/lockbpf
	gzip -9n $(STAGE)/root/usr/share/man/man8/lockbpf.8
	mv $(STAGE)/root/usr/share/zsh/site-functions $(STAGE)/root/usr/share/zsh/vendor-completions
	install -D -m 644 -t $(STAGE)/root/lib/systemd/system $(DEPLOY)/lockbpf-agent.service
	install -D -m 644 $(DEPLOY)/default $(STAGE)/root/etc/default/lockbpf
	install -D -m 644 -t $(STAGE)/root/usr/share/lockbpf $(DEPLOY)/alerts.yml $(DEPLOY)/dashboard.json
	install -D -m 644 -t $(STAGE)/root/usr/share/doc/lockbpf $(wildcard README.md LICENSE* docs/*.md)
	install -D -m 644 -t $(STAGE)/root/DEBIAN $(DEPLOY)/debian/control $(DEPLOY)/debian/conffiles
	install -m 755 -t $(STAGE)/root/DEBIAN $(addprefix $(DEPLOY)/debian/,postinst prerm postrm)
	install -D /dev/null $(STAGE)/debian/control
	cd $(STAGE) && depends=$$(dpkg-shlibdeps -O root/usr/bin/lockbpf) && sed -i \
	    -e "s/@DEPENDS@/$${depends#*=}/" -e 's/@VERSION@/$(VERSION)/' \
	    -e "s/@ARCHITECTURE@/$$(dpkg --print-architecture)/" \
	    -e "s/@SIZE@/$$(du -sk root | cut -f1)/" root/DEBIAN/control
	dpkg-deb --root-owner-group --build $(STAGE)/root $(BUILD)

ifeq ($(origin ARCH) $(ARCH),command line arm64)
static: $(BUILD)/static-arm64/lockbpf
else
static: $(BUILD)/static/lockbpf
endif

# static.c explains these, and answers the linker's warnings about getpwuid().
UNUSED_TLS    = $(sort $(filter-out gnutls_global_%,$(filter gnutls_%,\
    $(shell nm -u $(shell $(CC) -print-file-name=libmicrohttpd.a) 2>/dev/null))))
STATIC_LDLIBS = -lmicrohttpd $(foreach symbol,$(UNUSED_TLS),-Wl,--defsym=$(symbol)=abort) \
    $(shell $(PKG_CONFIG) --static --libs $(filter-out libmicrohttpd,$(LIBRARIES))) -liberty -lm

$(BUILD)/static/lockbpf: $(OBJECTS) $(DEPLOY)/static.c
	@tools/setup check static
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -s -Wl,--gc-sections -o $@ $^ $(STATIC_LDLIBS)
