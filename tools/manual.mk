# The manual page, shell completions, and the script inside every flame graph.

SHARE = $(DESTDIR)$(PREFIX)/share

.PHONY: install-manual

install: install-manual

install-manual:
	install -D -m 644 docs/lockbpf.8 $(SHARE)/man/man8/lockbpf.8
	install -D -m 644 tools/completions/lockbpf.bash $(SHARE)/bash-completion/completions/lockbpf
	install -D -m 644 tools/completions/_lockbpf $(SHARE)/zsh/site-functions/_lockbpf

$(addsuffix /user/output/flamegraph.o,$(BUILD) $(BUILD)/checked $(BUILD)/fuzz): user/output/flamegraph.js
