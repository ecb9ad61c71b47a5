# 22, or 19 for distributions that lack 22.
ifndef LLVM
LLVM := $(shell scripts/setup --choose)
endif
# Arguments for a benchmark, such as ARGS="top_k --threads 1".
ARGS ?=
# What `make fuzz` tries, and for how long each.
TARGETS ?= parser checker deserialize
SECONDS ?= 1800
# Where `make install` puts things. DESTDIR stages them for a package.
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
BUILT ?= target/release
# How `make wheel` builds, and where it puts the wheel.
PROFILE ?= release
WHEELS ?= target/wheels

FEATURES := $(if $(filter 22,$(LLVM)),,--no-default-features --features llvm$(LLVM))
CARGO_FLAGS := --locked $(FEATURES)
VENV := target/venv
PACKAGE := bindings/python/python
PYTHON_TOOLS := bindings/python/tests/requirements.txt
# The pinned versions of some of those tools.
pinned = $(foreach name,$(1),$(shell grep '^$(name)==' $(PYTHON_TOOLS)))
TPCH := target/tpch
TPCHGEN := tpchgen-cli==4.0.0
FIGURES := target/figures
SANITIZED := target/x86_64-unknown-linux-gnu/sanitized
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
absolute = $(shell realpath --canonicalize-missing --no-symlinks "$(1)")

.NOTPARALLEL:
.PHONY: run build install install-built wheel setup test test-python dist-test lint sanitize fuzz tpch bench-setup bench bench-limits bench-command bench-tpch bench-flights bench-loops bench-split bench-bootstrap bench-spark bench-blas bench-wide figures clean

run: build
	target/release/weld-run examples/revenue.weld since=2025-07-01 --input examples/orders.csv

build: setup
	cargo build --release $(CARGO_FLAGS)

install: build install-built

# Builds nothing, so it can follow `make build` under sudo.
install-built:
	install -D -t "$(DESTDIR)$(PREFIX)/bin" "$(BUILT)/weld-run"
	install -D -t "$(DESTDIR)$(LIBDIR)" "$(BUILT)/libweld.so"
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" "$(BUILT)/libweld.a"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" weld-capi/include/weld.h
	sed -e 's|@PREFIX@|$(call absolute,$(PREFIX))|; s|@LIBDIR@|$(call absolute,$(LIBDIR))|; s|@VERSION@|$(VERSION)|' \
		weld-capi/weld.pc.in | install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/weld.pc"

# maturin finds patchelf on the PATH.
wheel:
	@scripts/setup $(LLVM) --python $(call pinned,maturin patchelf)
	scripts/notices $(LLVM) $(CARGO_FLAGS) > bindings/python/notices/THIRD-PARTY
	PATH="$(CURDIR)/$(VENV)/bin:$$PATH" maturin build --profile $(PROFILE) --out $(WHEELS) $(FEATURES)

setup:
	@scripts/setup $(LLVM)

# Everything is tested in the dev profile, which builds quickly and keeps assertions on.
test: lint test-python
	@scripts/setup $(LLVM) --test
	cargo test --workspace --no-fail-fast $(CARGO_FLAGS)
	tests/conformance/check target/debug/weld-run
	tests/conformance/check target/debug/weld-run -- --threads 1
	tests/conformance/check target/debug/weld-run -- --threads 7
	tests/conformance/check target/debug/weld-run -- --interpret

# Building the whole workspace gives each dependency the features that `cargo test` will want.
test-python:
	@scripts/setup $(LLVM) --spark $$(cat $(PYTHON_TOOLS))
	cargo build --workspace --all-targets $(CARGO_FLAGS)
	install target/debug/libweld_python.so $(PACKAGE)/weld/_native.abi3.so
	$(VENV)/bin/pytest --quiet --numprocesses 2 --dist loadfile
	PYTHONPATH=$(PACKAGE) $(VENV)/bin/python tests/dropin/check

# It builds Weld four times for release, from what is committed.
dist-test:
	@scripts/setup $(LLVM) --test
	@scripts/setup $(LLVM) --python $(call pinned,pytest)
	LLVM=$(LLVM) $(VENV)/bin/pytest --verbose tests/dist $(ARGS)

lint:
	@scripts/setup $(LLVM) --lint ruff==0.17.8 mypy==2.5.0 $(call pinned,numpy)
	cargo fmt --all --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy --config-file bench/mypy.ini
	$(VENV)/bin/mypy
	cargo clippy --workspace --all-targets $(CARGO_FLAGS) -- -D warnings

sanitize: setup
	scripts/sanitized test -p weld-runtime -p weld-tests -p weld --lib --tests $(CARGO_FLAGS) $(ARGS)

# The targets need the stack that the compiler gives itself.
fuzz: setup
	scripts/sanitized build -p weld-fuzz $(CARGO_FLAGS)
	set -e; ulimit -s 262144; for target in $(TARGETS); do \
		$(SANITIZED)/fuzz-seeds $$target target/fuzz/$$target; \
		$(SANITIZED)/fuzz-$$target target/fuzz/$$target -artifact_prefix=target/fuzz/ -max_len=2000 \
			-timeout=30 -rss_limit_mb=6000 -max_total_time=$(SECONDS); \
	done

tpch: build
	@scripts/setup $(LLVM) --python $(TPCHGEN)
	scripts/tpch target/release/weld-run $(VENV)/bin/tpchgen-cli $(TPCH)

bench-setup:
	@scripts/setup $(LLVM) --python $$(cat bench/requirements.txt)
	cargo build --release -p weld-capi -p weld-python $(CARGO_FLAGS)
	install target/release/libweld_python.so $(PACKAGE)/weld/_native.abi3.so

bench: bench-setup
	PYTHONPATH=$(PACKAGE) $(VENV)/bin/python bench/run --lib target/release/libweld.so $(ARGS)

bench-limits: build
	python3 bench/limits target/release/weld-run $(ARGS)

# The package's own `duckdb` would start Python first.
bench-command: tpch
	@scripts/setup $(LLVM) --python duckdb-cli==2.0.1
	$(VENV)/bin/python bench/command target/release/weld-run $(VENV)/lib/*/site-packages/duckdb_cli/duckdb $(TPCH)

bench-tpch: bench-setup $(TPCH)/orders.parquet
	PYTHONPATH=$(PACKAGE) $(VENV)/bin/python bench/frames tpch $(ARGS)

bench-flights: bench-setup
	PYTHONPATH=$(PACKAGE) $(VENV)/bin/python bench/frames flights $(ARGS)

bench-loops: bench-setup
	PYTHONPATH=$(PACKAGE) $(VENV)/bin/python bench/loops $(ARGS)

bench-split: bench-setup
	PYTHONPATH=$(PACKAGE) $(VENV)/bin/python bench/split $(ARGS)

bench-bootstrap: bench-setup
	PYTHONPATH=$(PACKAGE) $(VENV)/bin/python bench/bootstrap $(ARGS)

bench-spark: bench-setup
	@scripts/setup $(LLVM) --spark $(call pinned,pyspark)
	PYTHONPATH=$(PACKAGE) $(VENV)/bin/python bench/spark $(ARGS)

bench-blas:
	@scripts/setup $(LLVM) --blas
	cargo build --release -p weld-capi -p weld-python $(CARGO_FLAGS)
	$(CC) -O2 -Wall -Wextra -Iweld-capi/include -Iexamples/blas bench/blas/main.c -o target/release/bench-blas \
		-Ltarget/release -Wl,-rpath,'$$ORIGIN' -lweld $$(pkg-config --cflags --libs openblas) -lm
	target/release/bench-blas $(ARGS)

bench-wide: bench-setup build
	@scripts/setup $(LLVM) --python duckdb-cli==2.0.1
	PYTHONPATH=$(PACKAGE) $(VENV)/bin/python bench/wide --duckdb $(VENV)/lib/*/site-packages/duckdb_cli/duckdb $(ARGS)

$(TPCH)/orders.parquet:
	@scripts/setup $(LLVM) --python $(TPCHGEN)
	$(VENV)/bin/tpchgen-cli parquet --scale-factor 1 --output-dir $(TPCH)

# Measures anew, and rewrites the figures and the chart of docs/performance.md.
figures:
	mkdir -p $(FIGURES)
	$(MAKE) bench ARGS="--json $(FIGURES)/full.json"
	$(MAKE) bench ARGS="--json $(FIGURES)/serial.json --threads 1"
	$(MAKE) bench ARGS="--json $(FIGURES)/small.json --scale 0.01"
	$(VENV)/bin/python bench/publish $(addprefix $(FIGURES)/,full.json serial.json small.json)

clean:
	cargo clean
