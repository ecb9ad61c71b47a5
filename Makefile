# LLVM=19 builds against LLVM 19, for distributions that lack 22.
LLVM ?= 22
# Arguments for bench/run, such as ARGS="top_k --threads 1".
ARGS ?=
# Where `make install` puts things. DESTDIR stages them for a package.
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
BUILT ?= target/release

FEATURES := $(if $(filter 22,$(LLVM)),,--no-default-features --features llvm$(LLVM))
CARGO_FLAGS := --locked $(FEATURES)
VENV := target/venv
TPCH := target/tpch
FIGURES := target/figures
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
absolute = $(shell realpath --canonicalize-missing --no-symlinks "$(1)")

.NOTPARALLEL:
.PHONY: run build install install-built setup test lint tpch bench figures clean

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

setup:
	@scripts/setup $(LLVM)

# Everything is tested in the dev profile, which builds quickly and keeps assertions on.
test: lint
	@scripts/setup $(LLVM) --test
	cargo build --workspace --all-targets $(CARGO_FLAGS)
	cargo test --workspace $(CARGO_FLAGS)
	tests/conformance/check target/debug/weld-run
	tests/conformance/check target/debug/weld-run -- --threads 1
	tests/conformance/check target/debug/weld-run -- --threads 7
	tests/conformance/check target/debug/weld-run -- --interpret

lint:
	@scripts/setup $(LLVM) --lint ruff==0.17.8 mypy==2.5.0
	cargo fmt --all --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy --config-file bench/mypy.ini
	cargo clippy --workspace --all-targets $(CARGO_FLAGS) -- -D warnings

tpch: build
	@scripts/setup $(LLVM) --python tpchgen-cli==4.0.0
	scripts/tpch target/release/weld-run $(VENV)/bin/tpchgen-cli $(TPCH)

bench:
	@scripts/setup $(LLVM) --python $$(cat bench/requirements.txt)
	cargo build --release -p weld-capi $(CARGO_FLAGS)
	$(VENV)/bin/python bench/run --lib target/release/libweld.so $(ARGS)

# Measures anew, and rewrites the figures and the chart of docs/performance.md.
figures:
	mkdir -p $(FIGURES)
	$(MAKE) bench ARGS="--json $(FIGURES)/full.json"
	$(MAKE) bench ARGS="--json $(FIGURES)/serial.json --threads 1"
	$(MAKE) bench ARGS="--json $(FIGURES)/small.json --scale 0.01"
	$(VENV)/bin/python bench/publish $(addprefix $(FIGURES)/,full.json serial.json small.json)

clean:
	cargo clean
