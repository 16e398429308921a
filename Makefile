# Every target builds with LEGATO, after scripts/libtorch has provided libtorch. Plain `cargo` builds without.
TORCH = LIBTORCH=$$(scripts/libtorch) && export LIBTORCH &&
WHODUNIT = target/release/whodunit

.PHONY: build demo test test-tools lint install models paper

build:
	@$(TORCH) cargo build --locked --release --features torch

demo: build
	@$(WHODUNIT) demo

test:
	@$(TORCH) cargo test --locked --features torch

# The tests that need CMake, Clang, gdb and the test frameworks; .ci/run lists the packages.
test-tools:
	@$(TORCH) cargo test --locked --features torch --test suite -- --ignored $(OPTIONS)

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	$(TORCH) cargo clippy --locked --all-targets --features torch -- -D warnings

install:
	@$(TORCH) cargo install --locked --path . --features torch

# Retrains the shipped models: make models CORPUS=DIR
models: build
	@test -n "$(CORPUS)" || { echo "name the corpus: make models CORPUS=DIR" >&2; exit 2; }
	$(WHODUNIT) train --corpus "$(CORPUS)" --from-scratch --device cpu --model gp --out assets/models/gp.json
	$(WHODUNIT) train --corpus "$(CORPUS)" --from-scratch --device cpu --model legato --out assets/models/legato.json.zst

# Reruns the uSV paper's experiment: make paper CORPUS=DIR, where DIR holds a folder of matrices for each program
paper: build
	$(WHODUNIT) eval "$(CORPUS)" --preset paper --level line --split within --folds 10 --repeats 10 --by-project \
		--model gp/canonical,gp/w1,gp/w3,gp/w5,gp/w7,gp/usv2,gp/e0.5,gp/failing,tarantula,ochiai,jaccard,zoltar,barinel
