# Builds and runs the hosts against an installed Weld: `make c`, `make c-static`, `make blas`,
# `make cpp` or `make java`. For a prefix that pkg-config does not search, set
# PKG_CONFIG_PATH=PREFIX/lib/pkgconfig.

OUT ?= ../target/examples
JNA ?= /usr/share/java/jna.jar
CFLAGS ?= -O2 -Wall -Wextra
CXXFLAGS ?= $(CFLAGS)

LIBDIR := $(shell pkg-config --variable=libdir weld)
SHARED := $(shell pkg-config --cflags --libs weld)
STATIC := -l:libweld.a -Wl,--as-needed $(shell pkg-config --cflags --libs --static weld)

.PHONY: c c-static blas cpp java

c: $(OUT)/app
	@$<

c-static: $(OUT)/app-static
	@$<

blas: $(OUT)/fit
	@$<

cpp: $(OUT)/host
	@$<

java:
	@java -cp $(JNA) -Djna.library.path="$(LIBDIR)" java/Host.java

$(OUT)/lib%.so: c/%.c c/%.h | $(OUT)
	$(CC) $(CFLAGS) -shared -fPIC $< -o $@ $(SHARED)

$(OUT)/app: c/app.c $(OUT)/libvectors.so $(OUT)/libstats.so
	$(CC) $(CFLAGS) $< -o $@ -L$(OUT) -Wl,-rpath,'$$ORIGIN' -lvectors -lstats $(SHARED)

$(OUT)/app-static: c/app.c c/vectors.c c/stats.c | $(OUT)
	$(CC) $(CFLAGS) $^ -o $@ $(STATIC)

$(OUT)/fit: blas/fit.c blas/lazy_blas.h | $(OUT)
	$(CC) $(CFLAGS) $< -o $@ $(SHARED) $$(pkg-config --cflags --libs openblas)

$(OUT)/host: cpp/host.cpp | $(OUT)
	$(CXX) -std=c++20 $(CXXFLAGS) $< -o $@ $(SHARED)

$(OUT):
	mkdir -p $@
