# shellcheck shell=bash
# The build environment. Source this file to run cargo by hand with the settings that `make` uses.

# `make` has bash read this file at start-up. Scripts that the recipes start inherit the result.
unset BASH_ENV

export WEIR_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/weir
export PATH=$WEIR_CACHE/venv/bin:$WEIR_CACHE/npm/node_modules/.bin:$WEIR_CACHE/rust/bin:$PATH:$HOME/.cargo/bin:$WEIR_CACHE/minio/bin
PATH+=:$WEIR_CACHE/prometheus/usr/bin

# One target directory outside the checkout lets every clone reuse the compiled dependencies.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$WEIR_CACHE/target}

# With a prebuilt RocksDB, the rocksdb crate does not compile its own copy.
if [[ -z ${ROCKSDB_LIB_DIR:-} && -e $WEIR_CACHE/rocksdb/lib/librocksdb.so ]]; then
  export ROCKSDB_LIB_DIR=$WEIR_CACHE/rocksdb/lib
  export RUSTFLAGS="${RUSTFLAGS:+$RUSTFLAGS }-C link-arg=-Wl,-rpath,$ROCKSDB_LIB_DIR"
fi
