# Long runs that try to break lockbpf: make stress STRESS_SECONDS=60 STRESS_ONLY=healthy

STRESS_SECONDS   ?= 600
STRESS_KILLS     ?= 100
STRESS_PROCESSES ?= 100000
STRESS_ONLY      ?=

.PHONY: stress

stress: all
	@tools/setup check test
	LOCKBPF=$${LOCKBPF:-$(BUILD)/lockbpf} PYTHONPATH=tests/e2e PYTHONDONTWRITEBYTECODE=1 \
	    STRESS_SECONDS=$(STRESS_SECONDS) STRESS_KILLS=$(STRESS_KILLS) \
	    STRESS_PROCESSES=$(STRESS_PROCESSES) \
	    $(PYTHON) -m pytest -vs -p no:cacheprovider -k '$(STRESS_ONLY)' tests/stress
