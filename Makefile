# Every target builds with LEGATO, after scripts/libtorch has provided libtorch. Plain `cargo` builds without.
TORCH = LIBTORCH=$$(scripts/libtorch) && export LIBTORCH &&
WHODUNIT = target/release/whodunit

.PHONY: build demo test lint install models

build:
	@$(TORCH) cargo build --locked --release --features torch

demo: build
	@$(WHODUNIT) demo

test:
	@$(TORCH) cargo test --locked --features torch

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
