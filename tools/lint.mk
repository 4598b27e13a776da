# `make lint` checks every C file, script and test. `make format` applies the styles of C and Go.

PYTHON ?= /usr/bin/python3
# Debian's modules are where only Debian's own Node looks.
ESLINT ?= NODE_PATH=/usr/share/nodejs eslint --format unix
CHECK_CSS ?= NODE_PATH=/usr/share/nodejs /usr/bin/node tools/check-css.js

files_under   = $(sort $(shell find $(1) -type f $(2)))
scripts_for   = $(shell grep -lE '^\#!.*$(1)' $(call files_under,.ci tests tools))
FORMATTED     = $(call files_under,bpf include vmlinux user tests tools,-regex '.*\.\(c\|h\|cpp\)')
BPF_FILES     = $(filter %.bpf.c,$(FORMATTED))
# solver.c needs MPI's headers, which only `make test-bottlenecks` installs.
PROGRAM_FILES = $(filter-out $(UNIT_SOURCES) $(BPF_FILES) %/bottlenecks/solver.c,\
    $(filter tests/%.c tools/%.c tests/%.cpp,$(FORMATTED)))
PYTHON_FILES  = $(sort $(call files_under,tests tools,-name '*.py') $(call scripts_for,python))
TYPED_FILES   = $(filter tools/%,$(PYTHON_FILES))
JAVASCRIPT    = $(call files_under,user tests tools,-name '*.js')
GO_FILES      = $(call files_under,tests tools,-name '*.go')

.PHONY: lint format lint-format lint-includes lint-circles lint-scripts lint-page lint-go lint-c

lint: lint-format lint-includes lint-circles lint-scripts lint-page lint-go lint-c

format:
	clang-format -i $(FORMATTED)
	gofmt -w $(GO_FILES)

lint-format:
	@clang-format --dry-run -Werror $(FORMATTED)

lint-includes:
	@$(PYTHON) tools/check-includes

lint-circles: $(OBJECTS)
	@$(PYTHON) tools/check-circles . $(BUILD)

lint-scripts:
	shellcheck $(call scripts_for,sh$$)
	$(if $(PYTHON_FILES),$(PYTHON) -m flake8 $(PYTHON_FILES))
	$(if $(TYPED_FILES),$(PYTHON) -m mypy --scripts-are-modules $(TYPED_FILES))
	$(if $(JAVASCRIPT),$(ESLINT) $(JAVASCRIPT))

lint-page:
	tidy -quiet -errors $(call files_under,user,-name '*.html')
	$(CHECK_CSS) $(call files_under,user,-name '*.css')

# Outside the module of programs to trace, each file is a program.
lint-go:
	@! gofmt -d $(GO_FILES) | grep .
	cd tests/programs/go && go vet ./...
	@for file in $(filter-out tests/programs/go/%,$(GO_FILES)); do \
	    GO111MODULE=off GOPATH=/usr/share/gocode go vet $$file || exit; done

lint-c: $(addprefix tidy/,$(SOURCES) $(UNIT_SOURCES) $(BPF_FILES) $(PROGRAM_FILES))

# Huge pages save the analyzer a tenth of its time.
TIDY := GLIBC_TUNABLES=glibc.malloc.hugetlb=1 clang-tidy --quiet
TIDY_QUIETLY := -fno-caret-diagnostics
# Programs to trace stand alone, and gcc builds them.
PROGRAM_FLAGS = $(USER_FLAGS) -Wno-missing-prototypes -Wno-macro-redefined -Wno-unknown-attributes

$(addprefix tidy/,$(SOURCES) $(UNIT_SOURCES)): tidy/%: $(SKELETON)
	@$(TIDY) $* -- $(USER_FLAGS) $(TIDY_QUIETLY)

$(addprefix tidy/,$(BPF_FILES)): tidy/%:
	@$(TIDY) $* -- $(BPF_FLAGS) $(TIDY_QUIETLY)

CXX_STANDARD := c++17
tidy/tests/programs/idlers.cpp: CXX_STANDARD := c++20

$(addprefix tidy/,$(PROGRAM_FILES)): tidy/%:
	@$(TIDY) $* -- $(if $(filter %.cpp,$*),-std=$(CXX_STANDARD),$(PROGRAM_FLAGS)) \
	    -Wall -Wextra $(TIDY_QUIETLY)
