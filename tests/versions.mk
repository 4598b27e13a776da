# Every version of each runtime that lockbpf reads. CI keeps only one or two of each.

.PHONY: test-versions

test-versions: all
	@tools/conda install $(notdir $(wildcard tools/environments/*))
	LOCKBPF=$(BUILD)/lockbpf PYTHONDONTWRITEBYTECODE=1 \
	    $(PYTHON) -m pytest -v -p no:cacheprovider -m versions
